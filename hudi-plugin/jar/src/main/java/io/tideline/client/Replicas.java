package io.tideline.client;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.common.net.HostAndPort;
import com.google.common.util.concurrent.Futures;
import com.google.common.util.concurrent.ListenableFuture;
import com.google.common.util.concurrent.MoreExecutors;
import com.google.common.util.concurrent.Uninterruptibles;
import io.grpc.Deadline;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import io.tideline.api.ClusterServiceGrpc;
import io.tideline.api.PingRequest;
import io.tideline.api.PingResponse;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Chooses the one replica that a JVM talks to.
 *
 * <p>Calls never choose for themselves, as they could pick one that is frozen. A monitor moves them
 * only to a replica that has just answered, and stands better than their own.
 */
final class Replicas {
  private static final Logger LOG = LoggerFactory.getLogger(Replicas.class);

  /** A frozen replica keeps its connections open, so only an unanswered ping shows it. */
  private static final long PING_MILLIS = 1000;

  private static final long REST_MILLIS = 100;
  private static final long MONITOR_SECONDS = 60;
  private static final long HOMING_SECONDS = 30;

  // How a replica stands, worst first.
  private static final int SILENT = 0;
  private static final int ANSWERING = 1;
  private static final int CURRENT = 2;
  private static final int NEAR = 3;

  /** One connection to one address. */
  static final class Replica {
    final HostAndPort address;
    final ManagedChannel channel;
    private final CountDownLatch replaced = new CountDownLatch(1);

    /** Its answer to the latest ping, or null. */
    private PingResponse reply;

    private Replica(HostAndPort address, ManagedChannel channel) {
      this.address = address;
      this.channel = channel;
    }
  }

  private final Settings settings;
  private final Dialer dialer;
  private final Semaphore checks = new Semaphore(0);
  private final CountDownLatch pinged = new CountDownLatch(1);
  private volatile Replica current;

  /** When the monitor may stop, or null if it has. Guarded by this. */
  private Deadline monitoredUntil;

  // Only the monitor uses these.
  private final Set<HostAndPort> members = new LinkedHashSet<>();
  private Deadline nextHoming = Deadline.after(0, SECONDS);

  Replicas(Settings settings) {
    this.settings = settings;
    dialer = new Dialer(settings);
    int first = ThreadLocalRandom.current().nextInt(settings.endpoints.size());
    HostAndPort address = settings.endpoints.get(first);
    current = new Replica(address, dialer.dial(address));
  }

  /**
   * Returns the replica to call. The first calls wait for the first ping, so that a JVM that has
   * been answered once knows where else to go.
   */
  Replica use(Deadline deadline) throws InterruptedException {
    keepMonitoring();
    pinged.await(deadline.timeRemaining(NANOSECONDS), NANOSECONDS);
    return current;
  }

  private synchronized void keepMonitoring() {
    if (monitoredUntil == null) {
      Background.run(this::monitor);
    }
    monitoredUntil = Deadline.after(MONITOR_SECONDS, SECONDS);
  }

  /** Has a replica that failed a call looked at, and waits until it is replaced, or so long. */
  void doubt(Replica replica, long nanos) throws InterruptedException {
    checks.release();
    replica.replaced.await(nanos, NANOSECONDS);
  }

  private synchronized boolean needed() {
    if (monitoredUntil.isExpired()) {
      monitoredUntil = null;
    }
    return monitoredUntil != null;
  }

  private void monitor() {
    do {
      checks.drainPermits();
      check(current);
      Uninterruptibles.sleepUninterruptibly(REST_MILLIS, MILLISECONDS);
      Uninterruptibles.tryAcquireUninterruptibly(checks, PING_MILLIS, MILLISECONDS);
    } while (needed());
  }

  private void check(Replica own) {
    learn(Futures.getUnchecked(ping(own)));
    pinged.countDown();
    if (rank(own) == NEAR || (rank(own) == CURRENT && !nextHoming.isExpired())) {
      return;
    }
    nextHoming = Deadline.after(HOMING_SECONDS, SECONDS);
    Replica best = survey(own);
    if (best == own) {
      return;
    }
    LOG.info("Tideline: moving from the replica at {} to the one at {}", own.address, best.address);
    learn(best);
    current = best;
    own.replaced.countDown();
    if (own.reply == null) {
      own.channel.shutdownNow();
    } else {
      own.channel.shutdown();
    }
  }

  private void learn(Replica from) {
    if (from.reply != null && from.reply.getMembersCount() > 0) {
      members.clear();
      from.reply.getMembersList().stream()
          .map(member -> HostAndPort.fromString(member.getMember().getAddress()))
          .forEach(members::add);
    }
  }

  /** Pings every known address on a new connection, and returns the best replica, or own. */
  private Replica survey(Replica own) {
    Set<HostAndPort> known = new LinkedHashSet<>(settings.endpoints);
    known.addAll(members);
    List<HostAndPort> addresses = new ArrayList<>(known);
    Collections.shuffle(addresses);

    List<Replica> asked = new ArrayList<>();
    BlockingQueue<Replica> answers = new LinkedBlockingQueue<>();
    for (HostAndPort address : addresses) {
      try {
        Replica candidate = new Replica(address, dialer.dial(address));
        asked.add(candidate);
        ping(candidate).addListener(() -> answers.add(candidate), MoreExecutors.directExecutor());
      } catch (IllegalArgumentException e) {
        LOG.debug("Tideline: cannot use the replica at {}", address, e);
      }
    }
    Replica best = own;
    for (int waiting = asked.size(); waiting > 0 && rank(best) < NEAR; waiting--) {
      Replica answered = Uninterruptibles.takeUninterruptibly(answers);
      best = rank(answered) > rank(best) ? answered : best;
    }
    asked.remove(best);
    asked.forEach(loser -> loser.channel.shutdownNow());
    return best;
  }

  /** Completes once the replica's reply is up to date. */
  private static ListenableFuture<Replica> ping(Replica replica) {
    ListenableFuture<PingResponse> reply =
        Futures.catching(
            ClusterServiceGrpc.newFutureStub(replica.channel)
                .withDeadlineAfter(PING_MILLIS, MILLISECONDS)
                .ping(PingRequest.getDefaultInstance()),
            StatusRuntimeException.class,
            error -> refusal(error, replica),
            MoreExecutors.directExecutor());
    return Futures.transform(
        reply,
        answer -> {
          replica.reply = answer;
          return replica;
        },
        MoreExecutors.directExecutor());
  }

  /** A replica that refuses the token has answered, and can tell the job what is wrong. */
  private static PingResponse refusal(StatusRuntimeException error, Replica replica) {
    return ClusterException.of(error, replica.address).said()
        ? PingResponse.getDefaultInstance()
        : null;
  }

  private int rank(Replica replica) {
    if (replica.reply == null) {
      return SILENT;
    }
    if (!replica.reply.getCurrent()) {
      return ANSWERING;
    }
    boolean near =
        settings.zone.isEmpty() || settings.zone.equals(replica.reply.getSelf().getZone());
    return near ? NEAR : CURRENT;
  }
}
