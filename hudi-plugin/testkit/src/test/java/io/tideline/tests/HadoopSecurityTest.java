package io.tideline.tests;

import static io.tideline.testkit.Project.eventually;
import static io.tideline.tests.Table.TIMELINE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tideline.hadoop.Counters;
import io.tideline.testkit.JobLog;
import io.tideline.testkit.Project;
import io.tideline.testkit.Storage;
import io.tideline.testkit.TidelineCluster;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The jar against a cluster with TLS and tokens. */
class HadoopSecurityTest {
  private static final Storage STORAGE = Storage.local();
  private static TidelineCluster cluster;
  private static Table stock;
  private static String onlyAuthority;

  @BeforeAll
  static void start() throws IOException {
    cluster = new TidelineCluster(STORAGE, true);
    stock = Table.create(STORAGE, "trips");
    Path dir = Project.scratch("tls");
    Files.copy(cluster.tlsDir("job").resolve("ca.crt"), dir.resolve("ca.crt"));
    onlyAuthority = dir.toString();
  }

  @AfterAll
  static void stop() {
    cluster.close();
  }

  private static Table job(Map<String, String> login) throws IOException {
    Map<String, String> settings = STORAGE.through(cluster);
    login.forEach((name, value) -> settings.put("tideline." + name, value));
    return stock.on(STORAGE.open(settings));
  }

  private static boolean served(Table job) throws IOException {
    long before = Counters.JVM.getServed();
    assertEquals(stock.list(TIMELINE), job.list(TIMELINE));
    return Counters.JVM.getServed() > before;
  }

  @Test
  void aCertificateOrATokenLetsAJobIn() throws IOException {
    assertTrue(served(job(Map.of("timeout", "2m", "tls.dir", cluster.tlsDir("job").toString()))));
    assertTrue(
        served(
            job(
                Map.of(
                    "timeout",
                    "2m",
                    "tls.dir",
                    onlyAuthority,
                    "token.file",
                    cluster.tokenFile().toString()))));
  }

  @Test
  void aWrongTokenIsNamedButNotShown() throws IOException {
    try (JobLog log = new JobLog()) {
      Table job = job(Map.of("timeout", "2m", "tls.dir", onlyAuthority, "token", "not-the-secret"));
      eventually("the token is named", () -> !log.with("check tideline.token").isEmpty());
      assertFalse(served(job));
      assertEquals(List.of(), log.with("not-the-secret"));
    }
  }

  @Test
  void missingTlsIsNamed() throws IOException {
    try (JobLog log = new JobLog()) {
      assertFalse(served(job(Map.of())));
      assertEquals(1, log.with("tideline.tls.dir").size());
    }
  }
}
