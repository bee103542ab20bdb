package io.tideline.hadoop;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.MINUTES;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.grpc.Deadline;
import io.tideline.client.Background;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends reads straight to storage after a failure. The way back is tried in the background, so only
 * the reads that met the failure wait for it.
 */
final class Breaker {
  private static final Logger LOG = LoggerFactory.getLogger(Breaker.class);
  private static final long FIRST_REST_MILLIS = 250;
  private static final long MAX_REST_MILLIS = 10_000;

  private final String subject;

  /** Tells whether what failed works again. It is null while nothing has failed. */
  private volatile BooleanSupplier probe;

  // Guarded by this. The next probe is null while one runs.
  private Deadline nextProbe;
  private long restMillis;
  private Deadline nextWarning = Deadline.after(0, SECONDS);
  private boolean warned;

  Breaker(String subject) {
    this.subject = subject;
  }

  /** Whether to ask the cluster. */
  boolean allows() {
    if (probe != null) {
      probeIfDue();
    }
    return probe == null;
  }

  synchronized void trip(String cause, BooleanSupplier works) {
    if (probe != null) {
      return;
    }
    probe = works;
    restMillis = FIRST_REST_MILLIS;
    rest();
    warned = nextWarning.isExpired(); // a cluster that comes and goes must not flood the log
    if (warned) {
      nextWarning = Deadline.after(1, MINUTES);
      LOG.warn("Tideline: reading from storage until {} can be used: {}", subject, cause);
    }
  }

  private synchronized void probeIfDue() {
    BooleanSupplier works = probe;
    if (works != null && nextProbe != null && nextProbe.isExpired()) {
      nextProbe = null;
      Background.run(
          () -> {
            boolean recovered = false;
            try {
              recovered = works.getAsBoolean();
            } finally {
              settle(recovered);
            }
          });
    }
  }

  private synchronized void settle(boolean recovered) {
    if (!recovered) {
      restMillis = Math.min(2 * restMillis, MAX_REST_MILLIS);
      rest();
      return;
    }
    probe = null;
    if (warned) {
      LOG.info("Tideline: {} is in use again", subject);
    }
  }

  private void rest() {
    long jittered = ThreadLocalRandom.current().nextLong(restMillis / 2, restMillis);
    nextProbe = Deadline.after(jittered, MILLISECONDS);
  }
}
