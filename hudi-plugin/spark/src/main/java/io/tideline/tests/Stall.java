package io.tideline.tests;

import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import org.apache.hudi.client.transaction.SimpleConcurrentFileWritesConflictResolutionStrategy;
import org.apache.hudi.common.table.HoodieTableMetaClient;
import org.apache.hudi.common.table.timeline.HoodieInstant;
import org.apache.hudi.common.util.Option;

/** Stops a writer for good in its check for conflicts, which it makes under the table's lock. */
public final class Stall extends SimpleConcurrentFileWritesConflictResolutionStrategy {
  static final String MESSAGE = "stalled under the lock";

  @Override
  public Stream<HoodieInstant> getCandidateInstants(
      HoodieTableMetaClient table, HoodieInstant current, Option<HoodieInstant> last) {
    System.err.println(MESSAGE);
    new Semaphore(0).acquireUninterruptibly();
    return Stream.empty();
  }
}
