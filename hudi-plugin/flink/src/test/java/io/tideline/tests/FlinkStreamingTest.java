package io.tideline.tests;

import static io.tideline.testkit.Project.eventually;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tideline.client.Cluster;
import io.tideline.client.Settings;
import io.tideline.client.TableLock;
import io.tideline.hadoop.Counters;
import io.tideline.hudi.TidelineLegacyLockProvider;
import io.tideline.testkit.JobLog;
import io.tideline.testkit.Project;
import io.tideline.testkit.Spark;
import io.tideline.testkit.Storage;
import io.tideline.testkit.TidelineCluster;
import java.io.IOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.FutureTask;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A stock streaming job writes through the jar, and Spark then reads each row exactly once. */
class FlinkStreamingTest {
  private static final int ROWS_PER_CHECKPOINT = 10;
  private static final int NO_UPDATES = Integer.MAX_VALUE;

  private static Storage storage;
  private static TidelineCluster cluster;
  private static Spark spark;

  private final Map<String, String> options = new HashMap<>();
  private FlinkJob job;
  private HudiTable table;
  private String openWrite = "0";

  @BeforeAll
  static void start() throws IOException {
    storage = Storage.chosen();
    cluster = new TidelineCluster(storage);
    spark = new Spark(storage.stock());
    FlinkJob.deploy(storage.through(cluster));
  }

  @AfterAll
  static void stop() {
    spark.close();
    cluster.close();
    storage.close();
  }

  @BeforeEach
  void reset() throws IOException {
    Numbers.reset();
    cluster.start();
  }

  @AfterEach
  void stopJob() throws Exception {
    if (job != null) {
      job.close();
    }
  }

  private void run(String name, long keys, String checkpoint) throws Exception {
    options.put("path", storage.table(name));
    job = new FlinkJob(options, 2, keys, checkpoint);
    table = new HudiTable(storage.table(name), storage.stock());
    openWrite = table.awaitOpenWrite(job, openWrite);
  }

  private void useLock() {
    options.put("hoodie.write.lock.provider", TidelineLegacyLockProvider.class.getName());
    options.put("hoodie.write.concurrency.mode", "OPTIMISTIC_CONCURRENCY_CONTROL");
    options.put("hoodie.cleaner.policy.failed.writes", "LAZY");
  }

  private void commit() throws Exception {
    job.emit(ROWS_PER_CHECKPOINT);
    job.checkpoint();
    openWrite = table.awaitOpenWrite(job, openWrite);
  }

  /** Kills the leader while each commit is under way. */
  private void commitThroughFailovers(int commits) throws Exception {
    long served = Counters.JVM.getServed();
    for (int i = 0; i < commits; i++) {
      FutureTask<?> commit =
          new FutureTask<>(
              () -> {
                commit();
                return null;
              });
      new Thread(commit).start();
      cluster.killLeader();
      commit.get();
    }
    assertTrue(Counters.JVM.getServed() > served, "the cluster served the job's reads");
  }

  private void assertSparkReadsEachRowOnce(String name, long keys) throws Exception {
    job.graph();
    job.close();
    long count = Numbers.ALLOWED.get();
    List<String> want =
        LongStream.range(Math.max(0, count - keys), count)
            .mapToObj(n -> n % keys + " " + n)
            .toList();
    assertEquals(
        want, spark.read(storage.table(name), Map.of(), "select id, ts from t order by ts"));
    assertTimelinesAgree(name);
  }

  private void assertTimelinesAgree(String name) throws IOException {
    String attached = cluster.tableEndingIn(name).orElseThrow();
    assertEquals(
        new HudiTable(storage.table(name), storage.stock()).timeline(),
        cluster.timeline(attached, "fresh"));
  }

  @Test
  void copyOnWriteOutlastsItsLeaders() throws Exception {
    useLock();
    run("cow", NO_UPDATES, null);
    commitThroughFailovers(4);
    assertTimelinesAgree("cow"); // with the job's open write pending
    assertSparkReadsEachRowOnce("cow", NO_UPDATES);
  }

  @Test
  void mergeOnReadWithEveryServiceOutlastsItsLeaders() throws Exception {
    options.putAll(
        Map.of(
            "table.type", "MERGE_ON_READ",
            "metadata.enabled", "true",
            "metadata.compaction.delta_commits", "2",
            "compaction.delta_commits", "2",
            "clean.retain_commits", "1",
            "archive.min_commits", "2",
            "archive.max_commits", "3",
            "hoodie.commits.archival.batch", "1"));
    int keys = 3 * ROWS_PER_CHECKPOINT;
    run("mor", keys, null);
    String first = openWrite;
    Set<String> seen = new HashSet<>();
    for (int commits = 0;
        commits < 6
            || !seen.containsAll(List.of("commit COMPLETED", "clean COMPLETED", "archived"));
        commits++) {
      assertTrue(commits < 30, "compaction, cleaning and archiving came to only " + seen);
      commitThroughFailovers(1);
      List<String> timeline = table.timeline();
      timeline.forEach(line -> seen.add(line.substring(line.indexOf(' ') + 1)));
      if (!timeline.contains(first + " deltacommit COMPLETED")) {
        seen.add("archived");
      }
    }
    assertSparkReadsEachRowOnce("mor", keys);
    assertTimelinesAgree("mor/.hoodie/metadata");
  }

  @Test
  void theJobCarriesOnWithTheWholeClusterStopped() throws Exception {
    run("alone", NO_UPDATES, null);
    commit();
    cluster.stop();
    long fallbacks = Counters.JVM.getFallbacks();
    commit();
    commit();
    assertTrue(Counters.JVM.getFallbacks() > fallbacks, "reads fell back");
    cluster.start();
    long served = Counters.JVM.getServed();
    eventually(
        "reads come back",
        () -> {
          commit();
          return Counters.JVM.getServed() > served;
        });
    assertSparkReadsEachRowOnce("alone", NO_UPDATES);
  }

  @Test
  void aJobUnderTheLockWaitsForAStoppedCluster() throws Exception {
    useLock();
    options.putAll(
        Map.of(
            "hoodie.write.lock.wait_time_ms", "100",
            "hoodie.write.lock.tideline.timeout", "500ms",
            "hoodie.write.lock.client.num_retries", "1000",
            "hoodie.write.lock.client.wait_time_ms_between_retry", "100"));
    run("waiting", NO_UPDATES, null);
    commit();
    cluster.stop();
    try (JobLog log = new JobLog()) {
      job.emit(ROWS_PER_CHECKPOINT);
      job.checkpoint();
      eventually("the job retries the lock", () -> log.with("is left to lapse").size() > 1);
    }
    assertFalse(table.timeline().contains(openWrite + " commit COMPLETED"));
    cluster.start();
    openWrite = table.awaitOpenWrite(job, openWrite);
    assertSparkReadsEachRowOnce("waiting", NO_UPDATES);
  }

  @Test
  void aRestartBetweenACheckpointAndItsCommitLosesNoRow() throws Exception {
    // While the test holds the table's lock, the job can take a checkpoint but not commit it.
    useLock();
    options.putAll(
        Map.of(
            "hoodie.write.lock.wait_time_ms", "1000",
            "hoodie.write.lock.client.num_retries", "0",
            "hoodie.write.lock.client.wait_time_ms_between_retry", "1",
            "hoodie.write.lock.tideline.timeout", "2m"));
    run("restarted", NO_UPDATES, null);
    commit();
    job.emit(ROWS_PER_CHECKPOINT);
    String checkpoint;
    String uncommitted = openWrite;
    TableLock lock =
        new TableLock(
            Cluster.of(new Settings(Map.of("endpoints", cluster.endpoints()))),
            storage.table("restarted"));
    try {
      assertTrue(lock.acquire(Project.PATIENCE));
      checkpoint = job.checkpoint();
      job.close();
      assertFalse(table.timeline().contains(uncommitted + " commit COMPLETED"));
    } finally {
      lock.release();
    }
    options.clear(); // with several writers, this Hudi refuses to commit what it restores
    run("restarted", NO_UPDATES, checkpoint);
    commit();
    assertSparkReadsEachRowOnce("restarted", NO_UPDATES);
  }
}
