package io.tideline.hadoop;

import java.lang.management.ManagementFactory;
import java.util.concurrent.atomic.LongAdder;
import javax.management.JMException;
import javax.management.ObjectName;
import org.slf4j.LoggerFactory;

/** This JVM's counters. */
public final class Counters implements CountersMXBean {
  public static final Counters JVM = register(new Counters());

  final LongAdder served = new LongAdder();
  final LongAdder unchanged = new LongAdder();
  final LongAdder fallbacks = new LongAdder();
  final LongAdder hints = new LongAdder();

  private Counters() {}

  private static Counters register(Counters counters) {
    try {
      ManagementFactory.getPlatformMBeanServer()
          .registerMBean(counters, new ObjectName("io.tideline:type=Reads"));
    } catch (JMException e) {
      LoggerFactory.getLogger(Counters.class)
          .warn("Tideline: its counters are not in JMX; is the jar on the class path twice?", e);
    }
    return counters;
  }

  @Override
  public long getServed() {
    return served.sum();
  }

  @Override
  public long getUnchanged() {
    return unchanged.sum();
  }

  @Override
  public long getFallbacks() {
    return fallbacks.sum();
  }

  @Override
  public long getHints() {
    return hints.sum();
  }
}
