package io.tideline.client;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** The jar's threads. They keep neither a JVM nor a finished job's class loader alive. */
public final class Background {
  static final ExecutorService THREADS =
      Executors.newCachedThreadPool(
          work -> {
            Thread thread = new Thread(work, "tideline");
            thread.setDaemon(true);
            thread.setContextClassLoader(Background.class.getClassLoader());
            return thread;
          });

  private Background() {}

  /** Starts the work at once. */
  public static void run(Runnable work) {
    THREADS.execute(work);
  }
}
