package io.tideline.hadoop;

import io.grpc.Deadline;
import io.tideline.api.File;
import io.tideline.api.Reason;
import io.tideline.client.Background;
import io.tideline.client.ClusterException;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collection;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Decides, for each read of one table, between the cluster and storage. It never fails a read. */
final class TableReads {
  private static final Logger LOG = LoggerFactory.getLogger(TableReads.class);

  /** A read from the cluster. Null leaves it to storage. */
  interface Read<T> {
    T from(RemoteTable table) throws ClusterException, InterruptedException;
  }

  /** The job's own way to the table. */
  interface Storage {
    String user();

    byte[] properties() throws IOException;

    boolean has(String within) throws IOException;
  }

  private final Gateway gateway;
  private final String location;
  private final RemoteTable remote;
  private final Breaker breaker;
  private final Set<String> provenUsers = ConcurrentHashMap.newKeySet();
  private final AtomicBoolean hintDue = new AtomicBoolean();
  private final AtomicBoolean toldOutside = new AtomicBoolean();

  /** The instant file that this JVM wrote last, as a path within the table, or null. */
  private final AtomicReference<String> written = new AtomicReference<>();

  /** Until when the table is taken to lie outside the cluster's roots. */
  private volatile Deadline outsideUntil = Deadline.after(0, TimeUnit.SECONDS);

  TableReads(Gateway gateway, String location) {
    this.gateway = gateway;
    this.location = location;
    remote = new RemoteTable(gateway.cluster, location);
    breaker = new Breaker("the cluster's copy of " + location);
  }

  /** Returns the cluster's answer, or null if the caller is to ask storage. */
  <T> T read(Storage storage, Read<T> read) {
    if (!outsideUntil.isExpired()) {
      return null;
    }
    try {
      if (!usable() || !proven(storage)) {
        Counters.JVM.fallbacks.increment();
        return null;
      }
      T answer = read.from(remote);
      if (answer != null) {
        Counters.JVM.served.increment();
      }
      return answer;
    } catch (ClusterException e) {
      if (learnFrom(e, read)) {
        Counters.JVM.fallbacks.increment();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt(); // storage deals with it as it always has
    }
    return null;
  }

  /** Returns a folder's children, or null if the caller is to ask storage. */
  Collection<File> list(Storage storage, String folder) {
    return read(storage, table -> checkedListing(storage, folder));
  }

  /** Notes an instant file that is on storage now, and so must be in every later listing. */
  void wrote(String within) {
    written.set(within);
  }

  /**
   * A copy of the table has the same properties, but not this JVM's writes. Storage is asked only
   * about a file that a listing lacks.
   */
  private Collection<File> checkedListing(Storage storage, String folder)
      throws ClusterException, InterruptedException {
    String own = written.get(); // before the listing begins
    try {
      // The second try is for a file that a rollback removed, and that was then written again.
      for (int tries = 0; tries < 2; tries++) {
        Collection<File> files = remote.list(folder);
        if (own != null && lacks(folder, files, own)) {
          if (storage.has(own)) {
            continue;
          }
          written.compareAndSet(own, null);
        }
        return files.isEmpty() ? null : files; // only storage can tell empty from missing
      }
      if (gateway.copies.add(TablePath.ownerOf(location))) {
        LOG.warn(
            "Tideline: reading {} from storage from now on, as the cluster sees another copy of it,"
                + " without the {} that this job wrote",
            location,
            own);
      }
    } catch (IOException e) {
      LOG.debug("Tideline: cannot look for {} in {}", own, location, e);
    }
    Counters.JVM.fallbacks.increment();
    return null;
  }

  private static boolean lacks(String folder, Collection<File> files, String within) {
    String name = within.substring(within.lastIndexOf('/') + 1);
    return within.equals(folder + "/" + name)
        && files.stream().noneMatch(file -> file.getName().equals(name));
  }

  /** Tells the cluster, in the background, that the timeline has changed. */
  void hint() {
    if (!outsideUntil.isExpired() || hintDue.getAndSet(true)) {
      return;
    }
    Background.run(
        () -> {
          synchronized (hintDue) {
            hintDue.set(false);
            try {
              if (usable()) {
                remote.hint();
                Counters.JVM.hints.increment();
              }
            } catch (ClusterException | InterruptedException e) {
              LOG.debug("Tideline: no hint for {}, so a timer finds the change", location, e);
            }
          }
        });
  }

  private boolean usable() throws InterruptedException {
    return !gateway.copies.contains(TablePath.ownerOf(location))
        && gateway.up()
        && breaker.allows();
  }

  /**
   * Checks, once for each user, that the job may read the table, and that the cluster means the
   * same one: a local path or a bucket's name can lead to different places from two machines.
   */
  private boolean proven(Storage storage) throws ClusterException, InterruptedException {
    if (provenUsers.contains(storage.user())) {
      return true;
    }
    synchronized (provenUsers) {
      if (provenUsers.contains(storage.user())) {
        return true;
      } else if (!usable()) {
        return false;
      }
      Read<Boolean> proof = table -> sameProperties(storage);
      try {
        // The second try is for properties that were being updated.
        if (proof.from(remote) || proof.from(remote)) {
          LOG.info("Tideline: reading the timeline of {} from the cluster", location);
          provenUsers.add(storage.user());
          return true;
        }
      } catch (ClusterException e) {
        learnFrom(e, proof); // before the next caller enters, or each would wait in turn
        throw e;
      }
      breaker.trip(
          "this job cannot read its hoodie.properties, or finds other ones there than the cluster does",
          () -> answers(proof));
      return false;
    }
  }

  private boolean sameProperties(Storage storage) throws ClusterException, InterruptedException {
    byte[] served = remote.read(TablePath.PROPERTIES);
    try {
      return Arrays.equals(served, storage.properties());
    } catch (IOException e) {
      LOG.debug("Tideline: cannot read the properties of {}", location, e);
      return false;
    }
  }

  /** Returns whether the failure is a fault, rather than a read that is not the cluster's. */
  private boolean learnFrom(ClusterException failure, Read<?> read) {
    switch (failure.reason()) {
      case REASON_NO_TABLE:
      case REASON_NO_INSTANT:
        return false;
      case REASON_INVALID:
        outsideUntil = Deadline.after(1, TimeUnit.MINUTES);
        if (!toldOutside.getAndSet(true)) {
          LOG.info("Tideline: reading {} from storage: {}", location, failure.getMessage());
        }
        return false;
      case REASON_UNAVAILABLE:
      case REASON_UNAUTHENTICATED:
        gateway.trip(failure);
        return true;
      default:
        breaker.trip(failure.getMessage(), () -> answers(read));
        return true;
    }
  }

  /** Whether a read that failed gets an answer now, be it only that its file has gone. */
  private boolean answers(Read<?> read) {
    try {
      return !Boolean.FALSE.equals(read.from(remote));
    } catch (ClusterException e) {
      return e.reason() == Reason.REASON_NO_INSTANT;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return false;
    }
  }
}
