package io.tideline.tests;

import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.source.RichSourceFunction;

/** A replayable source of 0, 1, 2 and so on, as far as the test has allowed. */
final class Numbers extends RichSourceFunction<Long> implements CheckpointedFunction {
  static final AtomicLong ALLOWED = new AtomicLong();
  static final AtomicLong EMITTED = new AtomicLong();

  private static final long serialVersionUID = 1;

  private transient ListState<Long> state;
  private long next;
  private volatile boolean cancelled;

  static void reset() {
    ALLOWED.set(0);
    EMITTED.set(0);
  }

  @Override
  public void run(SourceContext<Long> context) throws InterruptedException {
    while (!cancelled) {
      synchronized (context.getCheckpointLock()) {
        while (next < ALLOWED.get()) {
          context.collect(next++);
        }
        EMITTED.set(next);
      }
      Thread.sleep(20);
    }
  }

  @Override
  public void cancel() {
    cancelled = true;
  }

  @Override
  public void snapshotState(FunctionSnapshotContext context) throws Exception {
    state.update(List.of(next));
  }

  @Override
  public void initializeState(FunctionInitializationContext context) throws Exception {
    state =
        context.getOperatorStateStore().getListState(new ListStateDescriptor<>("next", Long.class));
    state.get().forEach(saved -> next = saved);
  }
}
