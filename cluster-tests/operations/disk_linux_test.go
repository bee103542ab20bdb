package operations_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
)

// refuseWrites has the kernel fail every write that a replica makes to a file.
func refuseWrites(t *testing.T, r *harness.Replica) {
	t.Helper()
	harness.Must(t, unix.Prlimit(r.Process().PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
}

func TestAReplicaThatCannotWriteStopsAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 3)

	leader := c.Leader()
	refuseWrites(t, leader)
	trips := c.CreateTable("trips")
	wantStop(t, leader, leader.DataDir, "out of space", "start the replica again")
	leader.Start()
	c.WaitUntilHealthy()

	// With nothing to log, its next write is a new term. Raft panics if that fails.
	leader = c.Leader()
	follower := c.Except(leader)[0]
	refuseWrites(t, follower)
	leader.Kill()
	wantStop(t, follower, "out of space")
	follower.Start()
	follower.WaitUntilServing(trips)
}

func TestAReplicaThatCannotSnapshotStops(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, 1, harness.Flags("--snapshot-entries", "12"))
	r, snapshots := c.Replicas[0], filepath.Join(c.Replicas[0].DataDir, "snapshots")
	c.CreateTable("trips")
	harness.Must(t, os.RemoveAll(snapshots))
	harness.Must(t, os.WriteFile(snapshots, nil, 0o600))
	client := c.ClientWith(nil)
	go func() {
		for range 12 {
			_, _ = client.SetPlacement(t.Context(), 3, nil) // any entry will do, and it may stop before the last
		}
	}()
	wantStop(t, r, r.DataDir, "not a directory")
}

func TestLargeEntriesDoNotFillTheDisk(t *testing.T) {
	t.Parallel()
	const limit = 256 << 10
	c := harness.Start(t, 1, harness.Flags("--snapshot-bytes", fmt.Sprint(limit)))
	r, client := c.Replicas[0], c.Client()
	table := c.LocalTable("trips", 8)
	table.Fill(1000)
	halfWritten := filepath.Join(r.DataDir, "snapshots", "1-1-1.tmp")
	harness.Must(t, os.Mkdir(halfWritten, 0o700))

	// Each round logs the whole listing, of over 100 KiB, and leaves the state as small as it was.
	const rounds = 60
	snapshots := func() []string {
		names, _ := filepath.Glob(filepath.Join(r.DataDir, "snapshots", "*[0-9]")) // the pattern is well formed
		return names
	}
	for range rounds / 4 {
		before := fmt.Sprint(snapshots())
		for range 4 {
			c.Add(table)
			harness.Must(t, client.RemoveTable(t.Context(), "trips"))
		}
		eventually(t, "it has taken a snapshot", func() bool { return fmt.Sprint(snapshots()) != before })
	}
	c.Add(table)
	r.Stop()
	var size int64
	harness.Must(t, filepath.Walk(r.DataDir, func(_ string, info fs.FileInfo, err error) error {
		size += info.Size()
		return err
	}))
	if size > 5<<20 {
		t.Errorf("the data folder holds %d bytes after %d rounds, want a few times the limit of %d", size, rounds, limit)
	}

	r.Start()
	_, err := client.Table(t.Context(), "trips", executor.Linearizable)
	harness.Must(t, err)
	if _, err := os.Stat(halfWritten); err == nil {
		t.Error("a half-written snapshot outlived a restart")
	}
}
