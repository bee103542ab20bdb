package io.tideline.tests;

import io.tideline.hadoop.Counters;
import io.tideline.testkit.S3Proxy;
import io.tideline.testkit.Storage;
import io.tideline.testkit.TidelineCluster;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Counts the S3 requests that read one upsert job's timeline and properties. See docs/flink.md. */
class FlinkStorageCallsBenchmark {
  private static final Duration DELAY = Duration.ofMillis(20);
  private static final int CHECKPOINTS = 3;
  private static final int ROWS_PER_TASK = 8;

  private static final String FOLDER = "\\.hoodie/?(\\.aux/ckp_meta/?)?";
  private static final Pattern LISTING = Pattern.compile("GET .*prefix=[^&]*" + FOLDER + "(&.*)?");
  private static final Pattern READ =
      Pattern.compile(
          "(GET|HEAD) [^?]*/(" + FOLDER + "|\\.hoodie/(hoodie\\.properties|\\d+\\.[a-z.]+))");

  private final List<String> report = new ArrayList<>();

  @Test
  @Timeout(value = 1, unit = TimeUnit.HOURS)
  void count() throws Exception {
    try (Storage storage = Storage.s3();
        S3Proxy job = new S3Proxy(storage.s3Port(), DELAY);
        S3Proxy leader = new S3Proxy(storage.s3Port(), DELAY)) {
      Map<String, String> direct = storage.stock();
      storage.reachS3Through(job.port(), leader.port());
      report.add(
          "| Parallelism | Jar | Job's listings | Job's other reads | Leader's calls | Total | Fallbacks | Median checkpoint |");
      report.add("|---|---|---|---|---|---|---|---|");
      for (String parallelism : System.getProperty("parallelism", "4,16,64").split(",")) {
        for (boolean jar : new boolean[] {false, true}) {
          try (TidelineCluster cluster = new TidelineCluster(storage)) {
            Map<String, String> hadoop = jar ? storage.through(cluster) : storage.stock();
            hadoop.put("fs.s3a.multipart.size", "5M"); // each open file takes so much heap
            FlinkJob.deploy(hadoop);
            measure(
                storage.table(parallelism + "-" + jar),
                direct,
                Integer.parseInt(parallelism),
                jar,
                job,
                leader);
          }
        }
      }
    }
  }

  private void measure(
      String location,
      Map<String, String> direct,
      int parallelism,
      boolean jar,
      S3Proxy job,
      S3Proxy leader)
      throws Exception {
    Numbers.reset();
    int keys = ROWS_PER_TASK * parallelism;
    Map<String, String> options =
        Map.of(
            "path",
            location,
            "index.type",
            "BUCKET",
            "hoodie.bucket.index.num.buckets",
            "" + parallelism);
    long[] millis = new long[CHECKPOINTS];
    try (FlinkJob flink = new FlinkJob(options, parallelism, keys, null)) {
      HudiTable table = new HudiTable(location, direct);
      String open = table.awaitOpenWrite(flink, "0");
      long fallbacks = 0;
      for (int i = -1; i < CHECKPOINTS; i++) { // the first inserts the rows, and warms the JVM
        if (i == 0) {
          job.forget();
          leader.forget();
          fallbacks = Counters.JVM.getFallbacks();
        }
        flink.emit(keys);
        long began = System.nanoTime();
        flink.checkpoint();
        millis[Math.max(i, 0)] = Duration.ofNanos(System.nanoTime() - began).toMillis();
        open = table.awaitOpenWrite(flink, open);
      }
      Arrays.sort(millis);
      long listings = count(job, LISTING);
      long reads = count(job, READ);
      long leaders = leader.requests().size();
      report.add(
          "| %d | %s | %d | %d | %d | %d | %d | %d ms |"
              .formatted(
                  parallelism,
                  jar ? "yes" : "no",
                  listings,
                  reads,
                  leaders,
                  listings + reads + leaders,
                  Counters.JVM.getFallbacks() - fallbacks,
                  millis[CHECKPOINTS / 2]));
      Files.write(
          Path.of("target", "requests-" + parallelism + "-" + jar + "-job.txt"), job.requests());
      Files.write(
          Path.of("target", "requests-" + parallelism + "-" + jar + "-leader.txt"),
          leader.requests());
      Files.write(Path.of("target", "storage-calls.md"), report);
    }
  }

  private static long count(S3Proxy proxy, Pattern kind) {
    return proxy.requests().stream().filter(kind.asMatchPredicate()).count();
  }
}
