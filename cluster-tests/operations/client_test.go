package operations_test

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
)

func answeredBy(t *testing.T, client *executor.Client, table string) string {
	t.Helper()
	snapshot, err := client.Timeline(t.Context(), table, executor.Local)
	harness.Must(t, err)
	return snapshot.Replica
}

func TestClientsSpreadOverTheirZoneLeaveItAndReturn(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3, harness.Zones("x", "y", "z"))
	c.AddReplica().Start()
	c.WaitUntilHealthy()
	c.CreateTable("trips")
	a, d := c.Replica("a"), c.Replica("d")

	// Each is told only of a replica in another zone.
	options := []executor.Option{executor.WithTimeout(harness.Patience), executor.WithZone("x")}
	favouring := map[string]*executor.Client{}
	eventually(t, "clients use both replicas of their zone", func() bool {
		client := c.ClientWith(options, c.Replica("b"))
		favouring[answeredBy(t, client, "trips")] = client
		return favouring["a"] != nil && favouring["d"] != nil
	})
	client := favouring["a"]
	moveTo := func(what string, names ...string) {
		t.Helper()
		eventually(t, "the client uses "+what, func() bool {
			got := answeredBy(t, client, "trips")
			return got == names[0] || got == names[len(names)-1]
		})
	}

	a.Pause()
	moveTo("its zone's other replica", "d")
	d.Kill()
	moveTo("another zone", "b", "c")
	a.Resume()
	moveTo("its own zone again", "a")

	eventually(t, "a command uses its zone", func() bool {
		return strings.Contains(c.Command("timeline", "trips", "--consistency", "local", "--zone", "z").At(a).Succeeds(), "from replica c")
	})
}

// balance passes each connection on to the next replica that takes it, as a TCP load balancer does.
func balance(t *testing.T, addresses []string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var turn atomic.Int64
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer front.Close()
				back, err := net.Dial("tcp", addresses[int(turn.Add(1))%len(addresses)])
				if err != nil {
					return
				}
				go func() {
					defer back.Close()
					_, _ = io.Copy(back, front)
				}()
				_, _ = io.Copy(front, back)
			}()
		}
	}()
	return listener.Addr().String()
}

func TestClientsWorkThroughALoadBalancerAlone(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	createWritable(t, c, "trips")
	stranger := harness.Start(t, 1).Replicas[0]
	balancer := balance(t, c.Addresses())

	// From where the client runs, a member's own address leads nowhere, or to another cluster.
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		switch address {
		case balancer:
		case c.Replicas[0].Address:
			address = stranger.Address
		default:
			<-ctx.Done()
			return nil, errors.New("out of reach")
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	client, err := executor.New([]string{balancer},
		executor.WithTimeout(harness.Patience), executor.WithZone(stranger.Zone), executor.WithDialOptions(grpc.WithContextDialer(dial)))
	harness.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	load := startLoad(t, "trips", client)

	killed := c.Replica(answeredBy(t, client, "trips"))
	killed.Kill()
	load.goOn()
	killed.Start()
	c.WaitUntilHealthy()
	c.Replica(answeredBy(t, client, "trips")).Pause()
	load.finish()
}
