package io.tideline.testkit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URLDecoder;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Records, delays or throttles the requests to an S3 server on loopback. */
public final class S3Proxy implements AutoCloseable {
  /** S3's clients wait for each answer, so a request's first line starts what is read. */
  private static final Pattern REQUEST =
      Pattern.compile("(GET|HEAD|PUT|POST|DELETE) (/\\S*) HTTP/1");

  private static final String SLOW_DOWN = "<Error><Code>SlowDown</Code></Error>";

  private final ServerSocket listener = new ServerSocket(0, 1024, InetAddress.getLoopbackAddress());
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final Queue<String> requests = new ConcurrentLinkedQueue<>();
  private final Duration delay;
  private volatile boolean throttling;

  public S3Proxy(int serverPort, Duration delay) throws IOException {
    this.delay = delay;
    threads.submit(
        () -> {
          while (true) {
            Socket client = listener.accept();
            threads.submit(() -> serve(client, serverPort));
          }
        });
  }

  private Void serve(Socket client, int serverPort) throws IOException, InterruptedException {
    try (client;
        Socket server = new Socket(InetAddress.getLoopbackAddress(), serverPort)) {
      client.setTcpNoDelay(true);
      server.setTcpNoDelay(true);
      threads.submit(
          () -> {
            try (client) {
              return server.getInputStream().transferTo(client.getOutputStream());
            }
          });
      byte[] chunk = new byte[16 << 10];
      for (int size; (size = client.getInputStream().read(chunk)) > 0; ) {
        Matcher request = REQUEST.matcher(new String(chunk, 0, size, ISO_8859_1));
        if (request.lookingAt()) {
          requests.add(request.group(1) + " " + URLDecoder.decode(request.group(2), ISO_8859_1));
          if (throttling) {
            String head = "HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: ";
            client
                .getOutputStream()
                .write((head + SLOW_DOWN.length() + "\r\n\r\n" + SLOW_DOWN).getBytes(ISO_8859_1));
            break;
          }
          Thread.sleep(delay.toMillis());
        }
        server.getOutputStream().write(chunk, 0, size);
      }
    }
    return null;
  }

  public int port() {
    return listener.getLocalPort();
  }

  public void throttle(boolean on) {
    throttling = on;
  }

  /** Returns the requests so far, each as its method and its decoded path and query. */
  public List<String> requests() {
    return List.copyOf(requests);
  }

  public void forget() {
    requests.clear();
  }

  @Override
  public void close() throws IOException {
    listener.close();
    threads.shutdownNow();
  }
}
