package io.tideline.hadoop;

import com.google.common.collect.ImmutableSortedMap;
import io.grpc.Channel;
import io.grpc.Deadline;
import io.tideline.api.File;
import io.tideline.api.FileServiceGrpc;
import io.tideline.api.FileServiceGrpc.FileServiceBlockingStub;
import io.tideline.api.HintRequest;
import io.tideline.api.ListFolderRequest;
import io.tideline.api.ListFolderResponse;
import io.tideline.api.OpenFileRequest;
import io.tideline.api.OpenFileResponse;
import io.tideline.api.ReadFileRequest;
import io.tideline.client.Cluster;
import io.tideline.client.ClusterException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Collection;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;

/** One table's files, as the cluster serves them. Every call asks it: no answer is reused. */
final class RemoteTable {
  /** A file is held in memory, so a larger one is left to storage. */
  private static final int MAX_FILE_BYTES = 64 << 20;

  /** A large file's transfer gets this much more time for each byte: 10 MB a second. */
  private static final long NANOS_PER_BYTE = 100;

  /** The last listing of a folder, which the next is sent as a difference from. */
  private static final class Listing {
    static final Listing NONE = new Listing("", ImmutableSortedMap.of());

    final String version;
    final SortedMap<String, File> files;

    Listing(String version, SortedMap<String, File> files) {
      this.version = version;
      this.files = files;
    }
  }

  private final Cluster cluster;
  private final String location;
  private final Map<String, Listing> listings = new ConcurrentHashMap<>();

  RemoteTable(Cluster cluster, String location) {
    this.cluster = cluster;
    this.location = location;
  }

  /** Returns a folder's children, by name. */
  Collection<File> list(String folder) throws ClusterException, InterruptedException {
    Listing held = listings.getOrDefault(folder, Listing.NONE);
    ListFolderRequest request =
        ListFolderRequest.newBuilder()
            .setLocation(location)
            .setFolder(folder)
            .setHeldVersion(held.version)
            .build();
    ListFolderResponse reply = call(Duration.ZERO, files -> files.listFolder(request));
    if (reply.getVersion().equals(held.version)) {
      Counters.JVM.unchanged.increment();
      return held.files.values();
    }
    SortedMap<String, File> files =
        new TreeMap<>((reply.getDifference() ? held : Listing.NONE).files);
    reply.getRemovedList().forEach(files::remove);
    reply.getPutList().forEach(file -> files.put(file.getName(), file));
    listings.put(folder, new Listing(reply.getVersion(), files));
    return files.values();
  }

  /** Returns a file's contents, or null if it is too large. */
  byte[] read(String path) throws ClusterException, InterruptedException {
    OpenFileRequest open = OpenFileRequest.newBuilder().setLocation(location).setPath(path).build();
    OpenFileResponse found = call(Duration.ZERO, files -> files.openFile(open));
    long size = found.getFile().getSize();
    if (found.hasContents()) {
      return found.getContents().toByteArray();
    } else if (size > MAX_FILE_BYTES) {
      return null;
    }
    ReadFileRequest read =
        ReadFileRequest.newBuilder()
            .setLocation(location)
            .setPath(path)
            .setFile(found.getFile())
            .build();
    return call(
        Duration.ofNanos(size * NANOS_PER_BYTE),
        files -> {
          // The stream ends in an error unless it had exactly that size.
          ByteBuffer contents = ByteBuffer.allocate((int) size);
          files.readFile(read).forEachRemaining(chunk -> chunk.getData().copyTo(contents));
          return contents.array();
        });
  }

  void hint() throws ClusterException, InterruptedException {
    HintRequest request = HintRequest.newBuilder().setLocation(location).build();
    call(Duration.ZERO, files -> files.hint(request));
  }

  private <T> T call(Duration extraTime, Function<FileServiceBlockingStub, T> call)
      throws ClusterException, InterruptedException {
    return cluster.call(
        cluster.settings().timeout.plus(extraTime),
        cluster.settings().throttleTimeout,
        (Channel channel, Deadline deadline) ->
            call.apply(FileServiceGrpc.newBlockingStub(channel).withDeadline(deadline)));
  }
}
