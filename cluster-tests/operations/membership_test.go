package operations_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
)

func startLoaded(t *testing.T, options ...harness.Option) (*harness.Cluster, *load) {
	t.Helper()
	c := harness.Start(t, 3, append(options, harness.Zones("x", "y", "z"))...)
	createWritable(t, c, "trips")
	return c, startLoad(t, "trips", c.Client(c.Replicas[0]), c.Client(c.Replicas[2]))
}

func TestGrowingFromThreeToFiveFailsNoCall(t *testing.T) {
	t.Parallel()
	c, load := startLoaded(t, harness.Flags("--snapshot-entries", "64"))
	c.AddReplica().Start()
	c.AddReplica().Start()
	c.WaitUntilHealthy()
	load.goOn()
	waitForVoters(t, c, "a b c")

	c.Command("member", "set", "--voters", "5").Succeeds()
	waitForVoters(t, c, "a b c d e")
	wantWords(t, c.Command("status").Succeeds(), "can lose any one zone, or any 2 replicas")

	c.Replica("a").Kill()
	c.Replica("d").Kill()
	load.finish()
}

func TestReplacingADeadMachineFailsNoCall(t *testing.T) {
	t.Parallel()
	c, load := startLoaded(t, harness.Flags("--replace-after", "2s"))
	c.Command("member", "transfer-leader", "a").Succeeds()
	c.Replica("a").Wipe()
	load.goOn()
	wantWords(t, c.Command("status").Succeeds(), "cannot lose another voter: it has 2 healthy of 3")

	c.AddReplica().Start()
	waitForVoters(t, c, "b c d")
	c.Command("member", "remove", "a").Succeeds()
	load.goOn()

	// A replacement under the same name needs no command.
	c.Replica("c").Wipe()
	namesake := c.AddReplica()
	namesake.Name = "c"
	namesake.Start()
	c.WaitUntilHealthy()
	if members := waitForVoters(t, c, "b c d").Members; len(members) != 3 || members[1].Address != namesake.Address {
		t.Errorf("got the members %+v, want the new c in place of the old", members)
	}
	load.finish()
}

func TestARollingRestartFailsNoCall(t *testing.T) {
	t.Parallel()
	c, load := startLoaded(t)
	for _, r := range c.Replicas {
		c.Command("member", "transfer-leader", r.Name).Succeeds()
		r.Stop()
		load.goOn()
		r.Start()
		c.WaitUntilHealthy()
	}
	load.finish()
}

func TestARemovedMemberStopsAndStaysOut(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	removed := c.Leader()
	others := c.Except(removed)
	c.Command("member", "remove", "nobody").Fails(1, `no member is named "nobody"`, "a, b, c")

	others[0].Kill()
	eventually(t, "the leader misses a voter", func() bool { return c.Status().Tolerance.Replicas == 0 })
	c.Command("member", "remove", others[1].Name).Fails(1, "would have no quorum")
	c.Command("member", "transfer-leader", others[0].Name).Fails(1, "down or behind")
	others[0].Start()
	c.WaitUntilHealthy()

	c.Command("member", "remove", removed.Name).Succeeds()
	wantStop(t, removed, "was removed", "empty data folder")
	c.Command("member", "transfer-leader").Succeeds() // the next leader remembers too
	removed.ServeCommand().Fails(1, "was removed")
	var listed struct{ Members []struct{ Name string } }
	if c.Command("member", "list").Decode(&listed); len(listed.Members) != 2 {
		t.Errorf("got the members %v, want all but %s", listed.Members, removed.Name)
	}

	wantWords(t, c.Command("status").Succeeds(), "It has 2 voters, and will have 3")

	removed.Wipe()
	removed.Start()
	waitForVoters(t, c, "a b c")
}

func TestTheLeaderIsKeptInItsZone(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	home := c.Except(c.Leader())[0]
	leadsAtHome := func() bool { return c.Leader() == home }
	c.Command("member", "set", "--leader-zone", "nowhere").Fails(1, `no member is in the zone "nowhere"`)
	c.Command("member", "set", "--voters", "4").Fails(2, "3 or 5")
	c.Command("member", "set", "--leader-zone", home.Zone).Succeeds()
	eventually(t, "the leader is in its zone", leadsAtHome)
	c.Command("member", "transfer-leader").Fails(1, "is kept in the zone")

	home.Stop()
	wantWords(t, c.Command("status").Succeeds(), "The leader belongs in the zone "+home.Zone)
	home.Start()
	eventually(t, "the leader is back in its zone", leadsAtHome)
}

func TestStatusWithNoQuorumShowsWhatIsKnown(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	c.Replica("a").Kill()
	c.Replica("c").Kill()
	status := c.Command("status", "--timeout", "2s").At(c.Replica("b")).Start()
	asJSON := c.Command("status", "--timeout", "2s", "-o", "json").At(c.Replica("b")).Run()
	forPeople := status.Wait()

	wantWords(t, forPeople.Stderr, "as replica b last knew them", c.Replica("c").Address, "no quorum", "1 of 3 voters answered", "tideline recover")
	var known struct {
		Leader   string
		Members  []executor.Member
		Answered []string
	}
	harness.Must(t, json.Unmarshal([]byte(asJSON.Stdout), &known))
	if forPeople.Code != 1 || asJSON.Code != 1 || known.Leader != "" || len(known.Members) != 3 || !slices.Equal(known.Answered, []string{"b"}) {
		t.Errorf("got %+v and %+v, want exit code 1, no leader, and b alone answering of three", forPeople, asJSON)
	}
}

func TestAClusterReformsWhenEveryMemberHasMoved(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)
	trips := c.CreateTable("trips")
	moved := harness.Plan(t, 3, harness.Flags("--root", c.Lake, "--peers", c.Replicas[0].Address))
	for i, r := range c.Replicas {
		r.Kill()
		moved.Replicas[i].DataDir = r.DataDir
	}
	for _, r := range moved.Replicas {
		r.Start()
	}
	for i, m := range waitForVoters(t, moved, "a b c").Members {
		if m.Address != moved.Replicas[i].Address {
			t.Errorf("%s is listed at %s, want %s", m.Name, m.Address, moved.Replicas[i].Address)
		}
	}
	trips.Commit()
	moved.Replicas[2].WaitUntilServing(trips)
}

func TestAdvertise(t *testing.T) {
	t.Parallel()
	c := harness.Plan(t, 1)
	r := c.Replicas[0]
	port := strings.TrimPrefix(r.Address, "127.0.0.1")
	for _, flags := range [][]string{{"--listen", port}, {"--listen", "[::]" + port}, {"--advertise", "0.0.0.0" + port}} {
		r.Flags = flags
		r.ServeCommand().Fails(2, "--advertise HOST:PORT")
	}
	r.Flags = []string{"--advertise", " LocalHost" + port}
	r.Start()
	if got := c.Status().Members[0].Address; got != "localhost"+port {
		t.Errorf("it is listed at %s, want localhost%s", got, port)
	}
}
