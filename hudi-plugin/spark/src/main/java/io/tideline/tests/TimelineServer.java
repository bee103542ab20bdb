package io.tideline.tests;

import org.apache.hudi.timeline.service.TimelineService;

/** Keeps Hudi's timeline server running for {@code make bench}. Its threads are all daemons. */
public final class TimelineServer {
  private TimelineServer() {}

  public static void main(String[] args) throws Exception {
    TimelineService.main(args);
    Thread.currentThread().join();
  }
}
