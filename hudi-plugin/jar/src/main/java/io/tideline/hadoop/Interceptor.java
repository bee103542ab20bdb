package io.tideline.hadoop;

import com.google.common.io.ByteStreams;
import io.tideline.api.File;
import io.tideline.client.Settings;
import io.tideline.client.TableLock;
import java.io.IOException;
import java.io.InputStream;
import java.util.Collection;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.ChecksumFileSystem;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.StreamCapabilities;
import org.apache.hadoop.security.UserGroupInformation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** All that the file systems do differently from storage. Each method takes storage's own way. */
final class Interceptor {
  private static final Logger LOG = LoggerFactory.getLogger(Interceptor.class);
  private static final Set<String> REPORTED = ConcurrentHashMap.newKeySet();

  /** A call to storage. */
  interface Call<T> {
    T run() throws IOException;
  }

  /** Opens a file on storage. */
  interface Opener {
    FSDataInputStream open(Path file, int bufferSize) throws IOException;
  }

  private static final int BUFFER_SIZE = 4096;

  private final FileSystem fs;
  private final Opener opener;

  // Until initialize, and with wrong settings, there is no gateway and every read goes to storage.
  private Gateway gateway;
  private String user;

  Interceptor(FileSystem fs, Opener opener) {
    this.fs = fs;
    this.opener = opener;
  }

  void initialize(Configuration conf) throws IOException {
    user = UserGroupInformation.getCurrentUser().getUserName();
    try {
      Settings settings = new Settings(Settings.in(conf));
      gateway = settings.reads ? Gateway.of(settings) : null;
    } catch (IllegalArgumentException e) {
      if (REPORTED.add(e.getMessage())) {
        LOG.error("Tideline: reading from storage, as a setting is wrong: {}", e.getMessage());
      }
    }
  }

  FileStatus[] listStatus(Path folder, Call<FileStatus[]> storage) throws IOException {
    TablePath at = match(folder, path -> path.isTimelineFolder() || path.isMessageFolder());
    Collection<File> files = children(folder, at);
    if (files == null) {
      return storage.run();
    }
    Path parent = fs.makeQualified(folder);
    long blockSize = fs.getDefaultBlockSize(parent);
    return files.stream()
        .map(file -> statusOf(parent, file, blockSize))
        .filter(status -> !isHidden(status.getPath()))
        .toArray(FileStatus[]::new);
  }

  /** Hudi asks of these two folders only whether they are there. */
  FileStatus getFileStatus(Path folder, Call<FileStatus> storage) throws IOException {
    TablePath at = match(folder, path -> path.isMetaFolder() || path.isMessageFolder());
    Object child =
        at != null && at.isMetaFolder()
            ? read(folder, at, table -> table.read(TablePath.PROPERTIES))
            : children(folder, at);
    return child == null
        ? storage.run()
        : new FileStatus(0, true, 0, 0, 0, fs.makeQualified(folder));
  }

  FSDataInputStream open(Path file, int bufferSize) throws IOException {
    TablePath at = match(file, path -> path.isProperties() || path.isCompletedInstant());
    byte[] contents = read(file, at, table -> table.read(at.within));
    return contents == null
        ? opener.open(file, bufferSize)
        : new FSDataInputStream(new BytesInputStream(contents));
  }

  FSDataOutputStream create(Path file, Call<FSDataOutputStream> storage) throws IOException {
    TablePath at = match(file, TablePath::isMirrored);
    if (at == null) {
      return storage.run();
    }
    checkLock(at);
    FSDataOutputStream stream = storage.run();
    return new FSDataOutputStream(stream, null) {
      private boolean closed;

      @Override
      public void close() throws IOException {
        // On S3 a file appears only now, so it is not too late to refuse.
        if (!closed && stream.hasCapability(StreamCapabilities.ABORTABLE_STREAM)) {
          closed = true;
          try {
            checkLock(at);
          } catch (IOException lost) {
            stream.abort();
            throw lost;
          }
        }
        super.close();
        wrote(at);
        hint(at);
      }
    };
  }

  boolean rename(Path target, Call<Boolean> storage) throws IOException {
    TablePath at = match(target, TablePath::isMirrored);
    checkLock(at);
    boolean renamed = storage.run();
    if (renamed) {
      wrote(at);
    }
    hint(at);
    return renamed;
  }

  boolean delete(Path path, Call<Boolean> storage) throws IOException {
    boolean deleted = storage.run();
    hint(match(path, TablePath::isMirrored));
    return deleted;
  }

  private static void checkLock(TablePath at) throws IOException {
    if (at != null && at.isCompletedInstant()) {
      TableLock.checkBeforeWriting(at.lockedTable());
    }
  }

  private void wrote(TablePath at) {
    if (at != null && at.isInstant() && gateway != null) {
      gateway.table(at.table).wrote(at.within);
    }
  }

  private void hint(TablePath at) {
    if (at != null && gateway != null) {
      gateway.table(at.table).hint();
    }
  }

  private TablePath match(Path path, Predicate<TablePath> wanted) {
    TablePath at = TablePath.mayBe(path) ? TablePath.of(fs.makeQualified(path)) : null;
    return at != null && wanted.test(at) ? at : null;
  }

  private <T> T read(Path path, TablePath at, TableReads.Read<T> read) {
    return at == null || gateway == null
        ? null
        : gateway.table(at.table).read(storageOf(path, at), read);
  }

  private Collection<File> children(Path folder, TablePath at) {
    return at == null || gateway == null
        ? null
        : gateway.table(at.table).list(storageOf(folder, at), at.within);
  }

  private TableReads.Storage storageOf(Path path, TablePath at) {
    return new TableReads.Storage() {
      @Override
      public String user() {
        return user;
      }

      @Override
      public byte[] properties() throws IOException {
        try (InputStream in = opener.open(resolve(TablePath.PROPERTIES), BUFFER_SIZE)) {
          return ByteStreams.toByteArray(in);
        }
      }

      @Override
      public boolean has(String within) throws IOException {
        return fs.exists(resolve(within)); // a file's status is never served
      }

      private Path resolve(String within) {
        Path table = fs.makeQualified(path);
        for (int up = at.within.split("/").length; up > 0; up--) {
          table = table.getParent();
        }
        return new Path(table, within);
      }
    };
  }

  private static FileStatus statusOf(Path parent, File file, long blockSize) {
    Path path = new Path(parent, new Path(null, null, file.getName()));
    return new FileStatus(
        file.getSize(), file.getName().endsWith("/"), 1, blockSize, file.getModTime(), path);
  }

  private boolean isHidden(Path path) {
    FileSystem storage =
        fs instanceof TidelineFileSystem ? ((TidelineFileSystem) fs).getRawFileSystem() : fs;
    return storage instanceof ChecksumFileSystem && ChecksumFileSystem.isChecksumFile(path);
  }
}
