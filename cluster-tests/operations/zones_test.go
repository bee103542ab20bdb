//go:build interop

package operations_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/cluster-tests/netns"
	"github.com/tideline/tideline/executor"
)

// zone is a replica, and an executor beside it that follows a table.
type zone struct {
	replica *harness.Replica
	host    *netns.Host
	client  *executor.Client
	view    harness.View
}

func startZones(t *testing.T) (*netns.Network, *harness.Cluster, *harness.Table, []zone) {
	network := netns.New(t)
	c := harness.Start(t, 3, harness.On(network))
	mirrored := c.CreateTable("mirrored")
	var zones []zone
	for _, r := range c.Replicas {
		host := network.AddHost(r.Zone)
		client := c.ClientOn(host)
		zones = append(zones, zone{r, host, client, harness.Follow(t, client, mirrored)})
	}
	return network, c, mirrored, zones
}

func TestInteropAnyOneZoneCanBeCutOff(t *testing.T) {
	network, c, mirrored, zones := startZones(t)
	wantWords(t, c.Command("status").Succeeds(), "can lose any one zone")
	for i, inside := range zones {
		table, outside := fmt.Sprint("trips", i), []zone{zones[(i+1)%3], zones[(i+2)%3]}
		createWritable(t, c, table)
		// The first is cut off with the leader in it, and the others without.
		c.Command("member", "transfer-leader", "a").Succeeds()
		load := startLoad(t, table, outside[0].client, outside[1].client)
		before := inside.view.CatchUp()

		network.Isolate(network.Zone(inside.replica.Zone)...)
		mirrored.Commit()
		load.goOn()
		outside[0].view.CatchUp()
		inside.view.Until("it is told that it is stale", func(s *executor.Snapshot) bool { return s.CutOff })
		stale, err := inside.client.Timeline(t.Context(), "mirrored", executor.Local)
		if err != nil || !stale.CutOff || stale.Revision != before.Revision {
			t.Fatalf("inside the zone a local read gave %+v, %v; want revision %d, marked as cut off", stale, err, before.Revision)
		}
		c.Command("timeline", "mirrored", "--timeout", "2s").At(inside.replica).On(inside.host).Fails(1, "timed out")

		during := c.Status()
		network.Heal()
		c.WaitUntilHealthy()
		inside.view.CatchUp()
		inside.view.Until("it is current again", func(s *executor.Snapshot) bool { return !s.CutOff })
		load.finish()
		if after := c.Status(); after.Term != during.Term {
			t.Errorf("healing %s took the term from %d to %d", inside.replica.Zone, during.Term, after.Term)
		}
	}
}

func TestInteropAClientLeavesALaggingReplicaAndReturns(t *testing.T) {
	network, c, mirrored, zones := startZones(t)
	z := zones[0]
	network.Partition(harness.Hosts(z.replica), harness.Hosts(c.Except(z.replica)...))
	mirrored.Commit()
	if got := z.view.CatchUp().Replica; got == z.replica.Name {
		t.Errorf("replica %s caught up while it was cut off", got)
	}
	network.Heal()
	z.view.Until("it is back in its zone", func(s *executor.Snapshot) bool { return s.Replica == z.replica.Name })
}

func TestInteropNoLocalReadCrossesAZone(t *testing.T) {
	network, c, mirrored, zones := startZones(t)
	mirrored.Fill(1000)
	for _, z := range zones {
		z.view.CatchUp()
		far := harness.Hosts(c.Except(z.replica)...)
		fromNear, fromFar := network.Meter(harness.Hosts(z.replica), []*netns.Host{z.host}), network.Meter(far, []*netns.Host{z.host})
		for range 10 {
			if got := answeredBy(t, c.ClientOn(z.host), "mirrored"); got != z.replica.Name {
				t.Errorf("a new client in %s was answered by %s", z.replica.Zone, got)
			}
		}
		// All that may come from afar is each client's first look at the members, which is far less than one timeline.
		if near, far := fromNear(), fromFar(); far > near/10 {
			t.Errorf("clients in %s got %d bytes from their zone, and %d from the others", z.replica.Zone, near, far)
		}
	}
}

// This is a StatefulSet behind a headless service: pods listen on every address, go by names that
// resolve only once they run, and come back with other IP addresses.
func TestInteropNamedReplicasFormAndReformAtNewIPAddresses(t *testing.T) {
	network := netns.New(t)
	c := harness.Plan(t, 3, harness.On(network))
	name := func(r *harness.Replica) string { return r.Name + ".tideline.test" }
	serve := func(r *harness.Replica) *harness.Process {
		network.Name(name(r), r.Host)
		return harness.NewCommand(t, "serve", "--tethered", "--insecure", "--name", r.Name, "--zone", r.Zone, "--data-dir", r.DataDir, "--root", c.Lake,
			"--listen", ":7410", "--advertise", name(r)+":7410", "--peers", "a.tideline.test:7410,b.tideline.test:7410,c.tideline.test:7410",
		).On(r.Host).Start()
	}
	command := func(args ...string) *harness.Command {
		return c.Command(append(args, "--endpoints", "b.tideline.test:7410")...)
	}
	formed := func() bool { return strings.Contains(command("status").Succeeds(), "can lose any one zone") }
	var pods []*harness.Process
	for _, r := range c.Replicas {
		pods = append(pods, serve(r))
	}
	eventually(t, "the cluster has formed", formed)
	command("table", "add", "trips", c.LocalTable("trips", 8).Location.String()).Succeeds()
	watch := command("watch", "trips").Start()
	watch.Expect("snapshot")

	move := func(i int) {
		pods[i].Kill()
		c.Replicas[i].Host.ChangeIP()
	}
	move(0)
	eventually(t, "the leader misses the pod", func() bool { return !formed() })
	pods[0] = serve(c.Replicas[0])
	eventually(t, "one moved pod is back", formed)

	for i := range pods {
		move(i)
	}
	for _, r := range c.Replicas {
		serve(r)
	}
	eventually(t, "the cluster has formed again", formed)
	watch.Expect(c.LocalTable("trips", 8).Commit().Time)
}

func TestInteropAFullDiskStopsOneReplica(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("mounting a small disk needs root")
	}
	disk := t.TempDir()
	harness.Must(t, exec.Command("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk).Run())
	t.Cleanup(func() { harness.Must(t, exec.Command("umount", disk).Run()) })
	c := harness.Plan(t, 3)
	full := c.Replica("a")
	full.DataDir = filepath.Join(disk, "a")
	for _, r := range c.Replicas {
		r.Start()
	}
	createWritable(t, c, "trips")
	c.Command("member", "transfer-leader", "a").Succeeds()
	load := startLoad(t, "trips", c.Client(full))

	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	wantStop(t, full, "out of space", "no space left on device")
	load.goOn()
	harness.Must(t, os.Remove(ballast))
	full.Start()
	c.WaitUntilHealthy()
	load.finish()
}
