package io.tideline.hudi;

import org.apache.hadoop.conf.Configuration;
import org.apache.hudi.common.config.LockConfiguration;

/** For {@code hoodie.write.lock.provider} before Hudi 0.15, which lacks StorageConfiguration. */
public final class TidelineLegacyLockProvider extends BaseLockProvider {
  private final Configuration storage;

  /** Hudi finds this constructor by its exact types. */
  public TidelineLegacyLockProvider(LockConfiguration options, Configuration storage) {
    super(options, storage);
    this.storage = storage;
  }

  @Override
  Object construct(Class<?> provider) throws ReflectiveOperationException {
    return provider
        .getConstructor(LockConfiguration.class, Configuration.class)
        .newInstance(client, storage);
  }
}
