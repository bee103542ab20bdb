package io.tideline.hudi;

import org.apache.hadoop.conf.Configuration;
import org.apache.hudi.common.config.LockConfiguration;

/** For {@code hoodie.write.lock.provider} before Hudi 0.15, which lacks StorageConfiguration. */
public final class TidelineLegacyLockProvider extends BaseLockProvider {
  private final LockConfiguration options;
  private final Configuration storage;

  /** Hudi finds this constructor by its exact types. */
  public TidelineLegacyLockProvider(LockConfiguration options, Configuration storage) {
    super(options, storage);
    this.options = options;
    this.storage = storage;
  }

  /** Hudi 0.13 keeps one provider for all of a client's commits. */
  @Override
  boolean reusable() {
    return true;
  }

  @Override
  Object construct(Class<?> provider) throws ReflectiveOperationException {
    return provider
        .getConstructor(LockConfiguration.class, Configuration.class)
        .newInstance(options, storage);
  }
}
