package io.tideline.tests;

import static io.tideline.testkit.Project.eventually;
import static io.tideline.tests.Table.TIMELINE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertThrowsExactly;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.tideline.hudi.TidelineLegacyLockProvider;
import io.tideline.hudi.TidelineLockProvider;
import io.tideline.testkit.JobLog;
import io.tideline.testkit.Storage;
import io.tideline.testkit.TidelineCluster;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.commons.lang3.SerializationUtils;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hudi.client.transaction.lock.FileSystemBasedLockProvider;
import org.apache.hudi.common.config.LockConfiguration;
import org.apache.hudi.common.lock.LockProvider;
import org.apache.hudi.exception.HoodieException;
import org.apache.hudi.exception.HoodieLockException;
import org.apache.hudi.storage.hadoop.HadoopStorageConfiguration;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Hudi's lock provider, and the file systems' guard on it. */
class HadoopLockTest {
  private static final String NEXT_COMMIT = TIMELINE + "/200_201.commit";
  private static final String LOCK_FILE = ".hoodie/.aux/lock";
  private static final Map<String, String> PATIENT = Map.of("timeout", "2m", "lock.ttl", "2m");

  private static final ExecutorService OTHER_THREAD = Executors.newSingleThreadExecutor();

  private static Storage storage;
  private static TidelineCluster cluster;
  private static FileSystem wrapper;

  @BeforeAll
  static void start() throws IOException {
    storage = Storage.chosen();
    cluster = new TidelineCluster(storage);
    wrapper = storage.open(storage.through(cluster));
  }

  @AfterAll
  static void stop() {
    OTHER_THREAD.shutdownNow();
    cluster.close();
    storage.close();
  }

  /** A write client gives the same object to each provider that it makes. */
  private static LockConfiguration client(String table, Map<String, String> settings) {
    Properties options = new Properties();
    options.setProperty("hoodie.base.path", table);
    options.setProperty("hoodie.write.lock.filesystem.expire", "0");
    settings.forEach(
        (name, value) -> options.setProperty("hoodie.write.lock.tideline." + name, value));
    return new LockConfiguration(options);
  }

  private static LockProvider<?> provider(LockConfiguration client) {
    return new TidelineLockProvider(
        client, new HadoopStorageConfiguration(Storage.configuration(storage.through(cluster))));
  }

  private static LockProvider<?> provider(String table, Map<String, String> settings) {
    return provider(client(table, settings));
  }

  private static <T> T onOtherThread(Callable<T> call) throws Exception {
    return OTHER_THREAD.submit(call).get();
  }

  private static void assertRefused(Executable write) {
    String message = assertThrows(IOException.class, write).getMessage();
    assertTrue(message.contains("the lock is lost"), message);
  }

  @Test
  void oneWriterHoldsItThroughAFailover() throws Exception {
    Table table = Table.create(storage, "shared").on(wrapper);
    try (LockProvider<?> first = provider(storage.table("shared"), PATIENT);
        LockProvider<?> second = provider(storage.table("x/../shared/"), PATIENT)) {
      assertTrue(first.tryLock(1, MINUTES));
      assertFalse(first.tryLock(1, MINUTES), "it is not re-entrant");
      cluster.killLeader();
      second.unlock();
      assertFalse(second.tryLock(100, MILLISECONDS));
      assertTrue(
          second.getCurrentOwnerLockInfo().contains("is held by \"hudi["),
          second.getCurrentOwnerLockInfo());
      table.put(NEXT_COMMIT, "under the lock");

      Thread.currentThread().interrupt(); // as when a task is cancelled
      first.unlock();
      assertTrue(Thread.interrupted());
      assertTrue(second.tryLock(1, MINUTES));
    }
    assertEquals(List.of(), cluster.locks());
  }

  @Test
  void aRevokedHolderCompletesNoInstant() throws Exception {
    Table table = Table.create(storage, "revoked").on(wrapper);
    cluster.run("table", "add", "revoked", storage.table("revoked"));
    try (JobLog log = new JobLog();
        LockProvider<?> lock = provider(storage.table("revoked"), PATIENT)) {
      assertTrue(lock.tryLock(1, MINUTES));
      OutputStream underWay = wrapper.create(table.path(TIMELINE + "/300_301.commit"));
      String token = cluster.locks().get(0).getAsJsonObject("holder").get("token").getAsString();
      cluster.run("unlock", "revoked", "--token", token);
      eventually("the holder notices", () -> !log.with("revoked by an operator").isEmpty());

      assertRefused(() -> table.put(NEXT_COMMIT, ""));
      assertRefused(() -> table.put(".hoodie/metadata/" + NEXT_COMMIT, ""));
      table.put(NEXT_COMMIT + ".tmp", "");
      assertRefused(
          () -> wrapper.rename(table.path(NEXT_COMMIT + ".tmp"), table.path(NEXT_COMMIT)));
      assertFalse(wrapper.exists(table.path(NEXT_COMMIT)));
      if ("s3a".equals(wrapper.getScheme())) {
        assertRefused(underWay::close);
        assertFalse(wrapper.exists(table.path(TIMELINE + "/300_301.commit")));
      }
      underWay.close();
      table.put(TIMELINE + "/200.inflight", "");
      Table.create(storage, "bystander").on(wrapper).put(NEXT_COMMIT, "");
    }
    table.put(NEXT_COMMIT, "a writer that needs no lock");
  }

  /** The calls are those of Hudi 0.15's LockManager, under two threads of one client. */
  @Test
  void aThreadLocksThroughAClosedProviderAndUnlocksThroughTheNext() throws Exception {
    Table table = Table.create(storage, "threads").on(wrapper);
    LockConfiguration client = client(storage.table("threads"), PATIENT);
    LockProvider<?> shared = provider(client);
    assertTrue(onOtherThread(() -> shared.tryLock(1, MINUTES)));
    assertFalse(shared.tryLock(1, MINUTES));
    OTHER_THREAD.submit(shared::unlock).get();
    OTHER_THREAD.submit(shared::close).get();
    assertTrue(shared.tryLock(1, MINUTES));

    try (LockProvider<?> timeGenerator = provider(storage.table("threads"), PATIENT)) {
      timeGenerator.unlock(); // as Hudi 1.x may, within a transaction
    }
    assertEquals(1, cluster.locks().size());
    table.put(NEXT_COMMIT, "under the lock");
    provider(client).unlock();
    assertEquals(List.of(), cluster.locks());
  }

  @Test
  void theCloseThatFollowsAnUnlockSparesTheNextHolder() throws Exception {
    Table table = Table.create(storage, "next").on(wrapper);
    try (LockProvider<?> shared = provider(storage.table("next"), PATIENT)) {
      assertTrue(onOtherThread(() -> shared.tryLock(1, MINUTES)));
      OTHER_THREAD.submit(shared::unlock).get();
      assertTrue(shared.tryLock(1, MINUTES));
      OTHER_THREAD.submit(shared::close).get();
      assertEquals(1, cluster.locks().size());
      table.put(NEXT_COMMIT, "under the lock");
    }
  }

  @Test
  void aLockThatAnotherThreadClosesIsLostUntilItsWriterLocksOrUnlocks() throws Exception {
    Table table = Table.create(storage, "closed").on(wrapper);
    LockConfiguration client = client(storage.table("closed"), PATIENT);
    LockProvider<?> shared = provider(client);
    assertTrue(shared.tryLock(1, MINUTES));
    OTHER_THREAD.submit(shared::close).get();
    assertEquals(List.of(), cluster.locks());
    assertRefused(() -> table.put(NEXT_COMMIT, ""));
    onOtherThread(
        () -> {
          table.put(NEXT_COMMIT, "a writer that needs no lock");
          return null;
        });

    assertTrue(shared.tryLock(1, MINUTES));
    table.put(NEXT_COMMIT, "under a new lock");
    OTHER_THREAD.submit(shared::close).get();
    assertTrue(onOtherThread(() -> shared.tryLock(1, MINUTES)));
    assertRefused(() -> table.put(NEXT_COMMIT, ""));

    provider(client).unlock();
    assertEquals(1, cluster.locks().size(), "the other thread keeps its lock");
    OTHER_THREAD.submit(shared::close).get();
    table.put(NEXT_COMMIT, "a writer that needs no lock");
  }

  @Test
  void aSerializedCopyHoldsNothingAndCanLock() throws Exception {
    LockConfiguration client = client(storage.table("captured"), PATIENT);
    LockProvider<?> legacy =
        new TidelineLegacyLockProvider(client, Storage.configuration(storage.through(cluster)));
    for (LockProvider<?> original : List.<LockProvider<?>>of(provider(client), legacy)) {
      assertTrue(original.tryLock(1, MINUTES));
      try (LockProvider<?> copy =
          (LockProvider<?>) SerializationUtils.clone((Serializable) original)) {
        copy.unlock();
        assertEquals(1, cluster.locks().size());
        original.close();
        assertTrue(copy.tryLock(1, MINUTES));
      }
    }
  }

  @Test
  void locksNeverFallBack() throws Exception {
    Table table = Table.create(storage, "cut-off").on(wrapper);
    try (JobLog log = new JobLog();
        LockProvider<?> held = provider(storage.table("cut-off"), Map.of("lock.ttl", "6s"));
        LockProvider<?> wanted = provider(storage.table("other"), Map.of("timeout", "500ms"))) {
      assertTrue(held.tryLock(2, MINUTES));
      cluster.stop();
      assertThrows(HoodieLockException.class, () -> wanted.tryLock(100, MILLISECONDS));
      eventually("the lease runs out", () -> !log.with("did not renew its lease").isEmpty());
      assertRefused(() -> table.put(NEXT_COMMIT, ""));
    } finally {
      cluster.start();
    }
    eventually("the lock is freed", () -> cluster.locks().isEmpty());
  }

  @Test
  void aLockFileIsTakenFirst() throws Exception {
    assumeFalse("s3a".equals(wrapper.getScheme()), "Hudi has no lock file on S3");
    Table table = Table.create(storage, "moving");
    Map<String, String> both =
        Map.of(
            "timeout",
            "2m",
            "lock.ttl",
            "2m",
            "lock.first",
            FileSystemBasedLockProvider.class.getName());
    LockConfiguration client = client(storage.table("moving"), both);
    String unsaid = assertThrowsExactly(HoodieException.class, () -> provider(client)).getMessage();
    assertTrue(
        unsaid.contains("moving/.hoodie/.aux ") && unsaid.contains("moving/.hoodie "), unsaid);

    client
        .getConfig()
        .setProperty("hoodie.write.lock.filesystem.path", table.path(".hoodie/.aux").toString());
    try (LockProvider<?> lock = provider(client)) {
      table.put(LOCK_FILE, "a writer that has not moved yet");
      assertFalse(lock.tryLock(100, MILLISECONDS));
      assertEquals(List.of(), cluster.locks());
      assertTrue(table.fs().delete(table.path(LOCK_FILE), false), "that writer still has its file");

      assertTrue(lock.tryLock(1, MINUTES));
      assertTrue(table.fs().exists(table.path(LOCK_FILE)));
      assertEquals(1, cluster.locks().size());
    }
    assertFalse(table.fs().exists(table.path(LOCK_FILE)));
  }

  @Test
  void whatCannotSucceedIsNotRetried() {
    String outside =
        assertThrowsExactly(
                HoodieException.class,
                () -> provider(Storage.local().table("t"), PATIENT).tryLock(1, MINUTES))
            .getMessage();
    assertTrue(outside.contains("outside every root"), outside);
    String unknown =
        assertThrowsExactly(
                HoodieException.class,
                () -> provider(storage.table("t"), Map.of("lock.first", "no.Such")))
            .getMessage();
    assertTrue(unknown.contains("tideline.lock.first"), unknown);
  }
}
