package io.tideline.hudi;

import io.tideline.client.TableLock;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.apache.hudi.common.config.LockConfiguration;
import org.apache.hudi.common.lock.LockProvider;

/**
 * The locks that one thread of a write client has taken.
 *
 * <p>A hold belongs to the client and not to a provider, as Hudi replaces a client's provider after
 * every unlock: a thread can lock through one and unlock through the next. A client is known by the
 * identity of the {@link LockConfiguration} that it gives to each of them.
 */
final class Hold {
  /** The holds that their own threads have not yet released. */
  private static final Set<Hold> OPEN = ConcurrentHashMap.newKeySet();

  final TableLock lock;
  private final LockConfiguration client;
  private final LockProvider<?> first;
  private final Thread writer = Thread.currentThread();
  private volatile boolean released;

  /** Takes over a claim, and the provider whose lock was taken first, if there is one. */
  Hold(LockConfiguration client, LockProvider<?> first, TableLock lock) {
    this.client = client;
    this.first = first;
    this.lock = lock;
  }

  /** Returns a client's open holds. */
  static List<Hold> of(LockConfiguration client) {
    return OPEN.stream().filter(hold -> hold.client == client).collect(Collectors.toList());
  }

  /** Records that the claim was granted. */
  void open() {
    OPEN.removeIf(
        old -> old.released && (!old.writer.isAlive() || (old.isMine() && old.client == client)));
    OPEN.add(this);
  }

  boolean isMine() {
    return writer == Thread.currentThread();
  }

  boolean isReleased() {
    return released;
  }

  /** Any thread may call this, and more than once. */
  synchronized void release() {
    try (LockProvider<?> closing = released ? null : first) {
      lock.release();
      if (closing != null) {
        closing.unlock();
      }
    } finally {
      released = true;
      if (isMine()) {
        OPEN.remove(this);
      }
    }
  }
}
