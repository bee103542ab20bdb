package io.tideline.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.tideline.hudi.TidelineLockProvider;
import io.tideline.testkit.Project;
import io.tideline.testkit.Spark;
import io.tideline.testkit.Storage;
import io.tideline.testkit.TidelineCluster;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/** A table that Tideline's own writer made, and the documented way for Spark to share it. */
record Trips(Storage storage, TidelineCluster cluster, String name, int version) {
  static final int NEWEST_VERSION = Project.HUDI_VERSION.startsWith("0.") ? 6 : 9;

  /** Returns a query for the rows with ids from first to last. */
  static String rows(int first, int last, String city, int fare) {
    return """
        select id, '%s' as city, cast(%d as decimal(10, 2)) as fare, timestamp_micros(id + 1) as at,
          array(id, null) as stops, named_struct('name', if(id %% 2 = 0, null, 'x')) as rider
        from range(%d, %d, 1, 1)"""
        .formatted(city, fare, first, last + 1);
  }

  Trips create(String like) throws IOException {
    cluster.run(
        "table",
        "create",
        name,
        location(),
        "--like",
        like,
        "--key",
        "id",
        "--partition-by",
        "city",
        "--table-version",
        "" + version);
    return this;
  }

  String location() {
    return storage.table(name);
  }

  /** Returns the instant's time. */
  String append(String file) throws IOException {
    return cluster.json("append", name, file, "--root", storage.root()).get("time").getAsString();
  }

  /** The settings of docs/spark.md. */
  Map<String, String> options() {
    Map<String, String> options = new HashMap<>();
    options.put("hoodie.write.lock.provider", TidelineLockProvider.class.getName());
    options.put("hoodie.write.concurrency.mode", "OPTIMISTIC_CONCURRENCY_CONTROL");
    options.put("hoodie.cleaner.policy.failed.writes", "LAZY");
    options.put("hoodie.metadata.enable", "false");
    options.put("hoodie.write.auto.upgrade", "false");
    options.put("hoodie.write.table.version", "" + version);

    options.put("hoodie.table.name", name);
    options.put("hoodie.datasource.write.operation", "upsert");
    if (Project.HUDI_VERSION.startsWith("0.")) {
      options.put("hoodie.datasource.write.precombine.field", "at"); // it upserts only with one
      options.put("hoodie.datasource.write.row.writer.enable", "false");
    } else {
      options.put("hoodie.datasource.write.precombine.field", "");
    }
    return options;
  }

  void assertTimelinesAgree(Spark spark) throws IOException {
    assertEquals(spark.timeline(location(), storage.stock()), cluster.timeline(name, "fresh"));
  }
}
