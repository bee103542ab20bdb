package io.tideline.hadoop;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.util.Progressable;

/** For {@code fs.hdfs.impl}. It is a subclass because Hudi recovers a log's lease only on one. */
public class TidelineDistributedFileSystem extends DistributedFileSystem implements Guarded {
  private final Interceptor interceptor = new Interceptor(this, super::open);

  @Override
  public void initialize(URI uri, Configuration conf) throws IOException {
    super.initialize(uri, conf);
    interceptor.initialize(conf);
  }

  @Override
  public FileStatus[] listStatus(Path folder) throws IOException {
    return interceptor.listStatus(folder, () -> super.listStatus(folder));
  }

  @Override
  public FileStatus getFileStatus(Path path) throws IOException {
    return interceptor.getFileStatus(path, () -> super.getFileStatus(path));
  }

  @Override
  public FSDataInputStream open(Path file, int bufferSize) throws IOException {
    return interceptor.open(file, bufferSize);
  }

  @Override
  public FSDataOutputStream create(
      Path file,
      FsPermission permission,
      boolean overwrite,
      int bufferSize,
      short replication,
      long blockSize,
      Progressable progress)
      throws IOException {
    return interceptor.create(
        file,
        () ->
            super.create(
                file, permission, overwrite, bufferSize, replication, blockSize, progress));
  }

  @Override
  public boolean rename(Path source, Path target) throws IOException {
    return interceptor.rename(target, () -> super.rename(source, target));
  }

  @Override
  public boolean delete(Path path, boolean recursive) throws IOException {
    return interceptor.delete(path, () -> super.delete(path, recursive));
  }
}
