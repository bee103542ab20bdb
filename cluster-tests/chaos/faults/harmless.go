package faults

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
	"github.com/tideline/tideline/cluster-tests/chaos/rig"
	"github.com/tideline/tideline/cluster-tests/harness"
)

// withoutElection is for a fault that leaves the leader in touch with a quorum, and is over when it returns.
func withoutElection(inject func(*scene) string) func(*scene) string {
	return func(s *scene) string {
		longestStall := s.witness()
		before := s.Status()
		s.leader = s.Replica(before.Leader)
		victims := inject(s)
		after, stall := s.Status(), longestStall()
		if after.Term != before.Term {
			s.election = &history.Election{From: before.Term, To: after.Term, Stall: stall}
		}
		return victims
	}
}

// witness times calls that need no other replica, and syncs to their disk. A machine that holds
// those up for long enough has silenced the leader for real, and an election is then right.
func (s *scene) witness() (longestStall func() time.Duration) {
	file, err := os.CreateTemp(s.Lake, "witness")
	harness.Must(s.T, err)
	probes := []func(){func() {
		_, _ = file.WriteAt([]byte{1}, 0) // only the time matters
		_ = file.Sync()
	}}
	for _, replica := range s.Replicas {
		probes = append(probes, func() { _, _ = replica.Ping() })
	}
	ctx, stop := context.WithCancel(s.T.Context())
	var probing sync.WaitGroup
	stalls := make([]time.Duration, len(probes))
	for i, probe := range probes {
		probing.Go(func() {
			const pause = 100 * time.Millisecond
			for ctx.Err() == nil {
				began := time.Now()
				probe()
				time.Sleep(pause)
				stalls[i] = max(stalls[i], time.Since(began)-pause)
			}
		})
	}
	return func() time.Duration {
		stop()
		probing.Wait()
		harness.Must(s.T, file.Close())
		return slices.Max(stalls)
	}
}

func saturateCores(s *scene) string {
	ctx, cancel := context.WithTimeout(s.T.Context(), 3*time.Second)
	defer cancel()
	var spinning sync.WaitGroup
	count := 2 * runtime.NumCPU()
	for range count {
		spinner := exec.CommandContext(ctx, "sh", "-c", "while kill -0 $PPID; do :; done") // it cannot outlive the test
		if spinner.Start() == nil {
			spinning.Go(func() { _ = spinner.Wait() })
		}
	}
	spinning.Wait()
	return fmt.Sprint(count, " busy processes")
}

func resetLink(s *scene) string  { return s.breakLink(rig.Network.Reset) }
func rejectLink(s *scene) string { return s.breakLink(rig.Network.Reject) }

// breakLink makes the leader look dead to one follower, again and again.
func (s *scene) breakLink(breakIt func(_ rig.Network, left, right rig.Group)) string {
	victim, network := s.follower(), s.Network()
	for range 5 {
		breakIt(network, rig.Group{victim}, rig.Group{s.leader})
		time.Sleep(between(s.Rand, 50*time.Millisecond, time.Second))
		network.Heal()
		time.Sleep(between(s.Rand, 0, 200*time.Millisecond))
	}
	return s.names(victim, s.leader)
}
