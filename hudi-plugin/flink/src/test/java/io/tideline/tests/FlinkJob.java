package io.tideline.tests;

import static io.tideline.testkit.Project.eventually;

import io.tideline.testkit.Project;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.StreamSupport;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.hadoop.fs.FileSystem;

/** A streaming SQL job on a MiniCluster that upserts {@link Numbers} into a Hudi table. */
final class FlinkJob implements AutoCloseable {
  private final MiniCluster flink;
  private final JobID id;

  /** Gives the JVM this core-site.xml, as a new deployment would have it. */
  static void deploy(Map<String, String> hadoop) throws IOException {
    org.apache.hadoop.conf.Configuration site = new org.apache.hadoop.conf.Configuration(false);
    hadoop.forEach(site::set);
    try (OutputStream out =
        Files.newOutputStream(Path.of(System.getenv("HADOOP_CONF_DIR"), "core-site.xml"))) {
      site.writeXml(out);
    }
    org.apache.hadoop.conf.Configuration.reloadExistingConfigurations();
    FileSystem.closeAll();
  }

  /**
   * Number n is written as the row with key n % keys. A checkpoint, unless null, is resumed from.
   */
  FlinkJob(Map<String, String> options, int parallelism, long keys, String checkpoint)
      throws Exception {
    Configuration conf =
        Configuration.fromMap(
            Map.of(
                "rest.bind-address", "127.0.0.1",
                "rest.bind-port", "0",
                "akka.ask.timeout", "5 min",
                "heartbeat.timeout", "600000",
                "taskmanager.memory.network.min", "512m",
                "taskmanager.memory.network.max", "512m",
                "restart-strategy", "none",
                // The tests trigger checkpoints themselves.
                "execution.checkpointing.interval", "1000 h",
                "execution.checkpointing.externalized-checkpoint-retention",
                    "RETAIN_ON_CANCELLATION",
                "state.checkpoints.dir", Project.scratch("checkpoints").toUri().toString()));
    // Parquet keeps its codecs, and so the first job's class loader, for the life of the JVM.
    conf.setString("classloader.check-leaked-classloader", "false");
    if (checkpoint != null) {
      conf.setString("execution.savepoint.path", checkpoint);
    }
    flink =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(conf)
                .setNumSlotsPerTaskManager(parallelism)
                .build());
    flink.start();

    StreamExecutionEnvironment env =
        new StreamExecutionEnvironment(conf).setParallelism(parallelism);
    StreamTableEnvironment sql = StreamTableEnvironment.create(env);
    sql.createTemporaryView("numbers", env.addSource(new Numbers()).uid("numbers"));
    sql.executeSql(
        "create table trips (id bigint primary key not enforced, ts bigint) with ('connector' = 'hudi', "
            + options.entrySet().stream()
                .map(option -> "'" + option.getKey() + "' = '" + option.getValue() + "'")
                .collect(Collectors.joining(", "))
            + ")");
    sql.createStatementSet()
        .addInsertSql("insert into trips select mod(f0, " + keys + "), f0 from numbers")
        .attachAsDataStream();
    id = flink.submitJob(env.getStreamGraph().getJobGraph()).get().getJobID();
    eventually("the job runs", this::allRunning);
  }

  private boolean allRunning() throws Exception {
    AccessExecutionGraph graph = graph();
    return graph.getState() == JobStatus.RUNNING
        && StreamSupport.stream(graph.getAllExecutionVertices().spliterator(), false)
            .allMatch(task -> task.getExecutionState() == ExecutionState.RUNNING);
  }

  /** Fails if the job has, which with no restart strategy is what any restart would come to. */
  AccessExecutionGraph graph() throws Exception {
    AccessExecutionGraph graph = flink.getExecutionGraph(id).get();
    if (graph.getState() == JobStatus.FAILING || graph.getState().isTerminalState()) {
      throw new AssertionError(
          "the job is " + graph.getState() + ": " + graph.getFailureInfo().getExceptionAsString());
    }
    return graph;
  }

  /** Has the source emit so many more numbers. */
  void emit(int count) {
    long allowed = Numbers.ALLOWED.addAndGet(count);
    eventually("the source emits", () -> graph() != null && Numbers.EMITTED.get() == allowed);
  }

  /** Takes a checkpoint, and returns where it is. Hudi commits it a little later. */
  String checkpoint() throws Exception {
    return flink.triggerCheckpoint(id).get();
  }

  @Override
  public void close() throws Exception {
    flink.close();
  }
}
