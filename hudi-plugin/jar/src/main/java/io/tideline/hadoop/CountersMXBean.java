package io.tideline.hadoop;

/**
 * What the file systems of this JVM have done, under the JMX name {@code io.tideline:type=Reads}.
 */
public interface CountersMXBean {
  /** Reads that the cluster answered. */
  long getServed();

  /** Of those, the listings that had not changed, and so were not sent again. */
  long getUnchanged();

  /** Reads that went to storage because the cluster could not answer. */
  long getFallbacks();

  /** Hints that the cluster took. */
  long getHints();
}
