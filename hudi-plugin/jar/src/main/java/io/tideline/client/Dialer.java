package io.tideline.client;

import com.google.common.base.Suppliers;
import com.google.common.net.HostAndPort;
import com.google.common.net.InetAddresses;
import io.grpc.CallCredentials;
import io.grpc.ChannelCredentials;
import io.grpc.CompositeChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import io.grpc.okhttp.OkHttpChannelBuilder;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** Makes every connection. Certificates are read for each, so they can be renewed under a job. */
final class Dialer {
  /** Leaves room for the largest timeline that a table may have. */
  private static final int MAX_MESSAGE_BYTES = 256 << 20;

  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  private final Settings settings;
  private final Token token;

  /** Throws {@link IllegalArgumentException} if the credentials cannot be used. */
  Dialer(Settings settings) {
    this.settings = settings;
    token = settings.token.isEmpty() && settings.tokenFile.isEmpty() ? null : new Token();
    settings.endpoints.forEach(this::checkRecipient);
    dial(settings.endpoints.get(0)).shutdownNow();
  }

  /** Returns a channel that connects with its first call. */
  ManagedChannel dial(HostAndPort address) {
    checkRecipient(address);
    ChannelCredentials credentials =
        settings.tlsDir.isEmpty() ? InsecureChannelCredentials.create() : tls();
    if (token != null) {
      credentials = CompositeChannelCredentials.create(credentials, token);
    }
    OkHttpChannelBuilder builder;
    try {
      builder = OkHttpChannelBuilder.forAddress(address.getHost(), address.getPort(), credentials);
    } catch (IllegalArgumentException e) {
      throw Settings.wrong("tls.dir", "or " + settings + " cannot be used: " + e.getMessage());
    }
    return builder
        .executor(Background.THREADS)
        .offloadExecutor(Background.THREADS)
        .transportExecutor(Background.THREADS)
        .maxInboundMessageSize(MAX_MESSAGE_BYTES)
        .build();
  }

  private ChannelCredentials tls() {
    File dir = new File(settings.tlsDir);
    try {
      TlsChannelCredentials.Builder tls =
          TlsChannelCredentials.newBuilder().trustManager(new File(dir, "ca.crt"));
      if (new File(dir, "tls.crt").exists()) {
        tls.keyManager(new File(dir, "tls.crt"), new File(dir, "tls.key"));
      }
      return tls.build();
    } catch (IOException e) {
      throw Settings.wrong("tls.dir", "must hold ca.crt, and tls.key with any tls.crt: " + e);
    }
  }

  private void checkRecipient(HostAndPort address) {
    String host = address.getHost();
    boolean loopback =
        InetAddresses.isInetAddress(host)
            ? InetAddresses.forString(host).isLoopbackAddress()
            : "localhost".equalsIgnoreCase(host);
    if (token != null && settings.tlsDir.isEmpty() && !settings.insecure && !loopback) {
      throw Settings.wrong(
          "tls.dir",
          "is not set, so the token would cross the network for anyone to read;"
              + " set it, or tideline.insecure=true");
    }
  }

  /** Adds the token to each call. Its file may be replaced while the job runs. */
  private final class Token extends CallCredentials {
    private volatile String last = read();
    private final Supplier<String> recent =
        Suppliers.memoizeWithExpiration(this::reread, 1, TimeUnit.SECONDS);

    private String read() {
      String name = settings.tokenFile.isEmpty() ? "token" : "token.file";
      String text = settings.token;
      if (!settings.tokenFile.isEmpty()) {
        try {
          text =
              new String(Files.readAllBytes(Paths.get(settings.tokenFile)), StandardCharsets.UTF_8);
        } catch (IOException e) {
          // Without the file's name, which may be a token that was given in the wrong place.
          throw Settings.wrong(name, "cannot be read: " + e.getClass().getSimpleName());
        }
      }
      text = text.replace("\uFEFF", "").trim();
      if (!text.matches("[!-~]{1,1024}")) {
        throw Settings.wrong(name, "must hold one word of ASCII, as `tideline token` prints it");
      }
      return text;
    }

    private String reread() {
      try {
        last = read();
      } catch (IllegalArgumentException expected) {
        // While the file is being replaced, the last token holds.
      }
      return last;
    }

    @Override
    public void applyRequestMetadata(RequestInfo call, Executor executor, MetadataApplier applier) {
      Metadata headers = new Metadata();
      headers.put(AUTHORIZATION, "Bearer " + recent.get());
      applier.apply(headers);
    }
  }
}
