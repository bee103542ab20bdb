package io.tideline.client;

import static java.util.Collections.singletonMap;
import static java.util.concurrent.TimeUnit.MINUTES;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.grpc.Deadline;
import io.grpc.InsecureServerCredentials;
import io.grpc.Server;
import io.grpc.okhttp.OkHttpServerBuilder;
import io.grpc.stub.StreamObserver;
import io.tideline.api.ClusterServiceGrpc;
import io.tideline.api.PingRequest;
import io.tideline.api.PingResponse;
import java.net.InetSocketAddress;
import org.junit.jupiter.api.Test;

class ReplicasTest {
  /** A replica that only answers pings. */
  private static final class Pinged extends ClusterServiceGrpc.ClusterServiceImplBase {
    volatile boolean pinged;

    @Override
    public void ping(PingRequest request, StreamObserver<PingResponse> reply) {
      pinged = true;
      reply.onNext(PingResponse.newBuilder().setCurrent(true).build());
      reply.onCompleted();
    }
  }

  // Only the ping names the other members, and the replica may freeze right after a call.
  @Test
  void theFirstCallWaitsForTheFirstPing() throws Exception {
    Pinged replica = new Pinged();
    Server server =
        OkHttpServerBuilder.forPort(
                new InetSocketAddress("127.0.0.1", 0), InsecureServerCredentials.create())
            .addService(replica)
            .build()
            .start();
    try {
      Settings settings = new Settings(singletonMap("endpoints", "127.0.0.1:" + server.getPort()));
      new Replicas(settings).use(Deadline.after(1, MINUTES));
      assertTrue(replica.pinged);
    } finally {
      server.shutdownNow();
    }
  }
}
