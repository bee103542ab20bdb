package io.tideline.testkit;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;

/** Starts the processes of a test. None outlives its JVM. */
final class Processes {
  static final String JAVA = Path.of(System.getProperty("java.home"), "bin", "java").toString();

  private Processes() {}

  /** Returns a builder whose process adds all that it prints to a log. */
  static ProcessBuilder logged(List<String> command, Map<String, String> env, Path log) {
    ProcessBuilder builder = new ProcessBuilder(command);
    builder.environment().putAll(env);
    return builder
        .redirectOutput(ProcessBuilder.Redirect.appendTo(log.toFile()))
        .redirectError(ProcessBuilder.Redirect.appendTo(log.toFile()));
  }

  static Process start(ProcessBuilder builder) throws IOException {
    Process process = builder.start();
    Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
    return process;
  }

  static void kill(Process process) {
    process.destroyForcibly().onExit().join();
  }

  static void signal(Process process, String signal) throws IOException {
    new ProcessBuilder("sh", "-c", "kill -" + signal + " " + process.pid()).start().onExit().join();
  }

  /** Returns the first of so many free ports, below those that the kernel hands out by itself. */
  static int freePorts(int count) throws IOException {
    for (int tries = 0; tries < 100; tries++) {
      int first = ThreadLocalRandom.current().nextInt(30_000, 32_700);
      try {
        for (int port = first; port < first + count; port++) {
          new ServerSocket(port, 1, InetAddress.getLoopbackAddress()).close();
        }
        return first;
      } catch (IOException expected) {
        // Taken.
      }
    }
    throw new IOException("found no free ports");
  }
}
