package io.tideline.hadoop;

/** Marks a file system that refuses to complete an instant once its table's lock is lost. */
public interface Guarded {}
