package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/cmd/tideline/load"
	"github.com/tideline/tideline/transport/api"
)

// keepsItsLeader fails the benchmark if there is an election before it ends.
func (t *tideline) keepsItsLeader() (check func()) {
	before := t.Status()
	return func() {
		if after := t.Status(); after.Term != before.Term {
			t.b.Errorf("replica %s led in term %d, and now %s does in term %d", before.Leader, before.Term, after.Leader, after.Term)
		}
	}
}

// BenchmarkSaturation has far more callers than the leader can serve. They wait when they are told to.
func BenchmarkSaturation(b *testing.B) {
	const connections, callersEach = 200, 150
	t := startTideline(b)
	leader := t.leader()
	defer t.keepsItsLeader()()
	var stubs []api.LockServiceClient
	for range connections {
		conn := t.Replicas[leader].Dial()
		defer conn.Close()
		stubs = append(stubs, api.NewLockServiceClient(conn))
	}
	var served, refused load.Histogram
	const duration = 15 * time.Second
	_, err := load.Run(b.Context(), connections*callersEach, duration, func(ctx context.Context, caller int) error {
		target := &api.LockTarget{Target: &api.LockTarget_Location{Location: filepath.Join(t.Lake, fmt.Sprint(caller))}}
		sent := time.Now()
		_, err := stubs[caller%connections].ReleaseLock(ctx, &api.ReleaseLockRequest{Target: target, RequestId: "none"}) // one replicated write
		if failure := api.FailureOf(err); failure.GetReason() == api.Reason_REASON_BUSY {
			refused.Add(time.Since(sent))
			time.Sleep(failure.GetRetryAfter().AsDuration())
			return nil
		}
		served.Add(time.Since(sent))
		return err
	})
	harness.Must(b, err)
	b.ReportMetric(float64(served.Count())/duration.Seconds(), "served/s")
	b.ReportMetric(float64(refused.Count())/duration.Seconds(), "refused/s")
	b.ReportMetric(inMilliseconds(refused.Quantile(0.5)), "refusal-p50-ms")
	b.ReportMetric(residentMegabytes(b, t.pid(leader), "VmHWM"), "leader-peak-MB")
}

// BenchmarkReconnect kills the replica of ten thousand executors, and waits until each has seen the next change.
func BenchmarkReconnect(b *testing.B) {
	const executors = 10_000
	t := startTideline(b)
	t.seed("watched", 50)
	leader := t.leader()
	doomed := (leader + 1) % members
	t.clients[0] = t.clients[leader]
	defer t.keepsItsLeader()()

	var change atomic.Int64
	var behind sync.WaitGroup
	var starting errgroup.Group
	starting.SetLimit(callers)
	behind.Add(executors)
	for range executors {
		starting.Go(func() error {
			return t.watch(b.Context(), doomed, "watched", func(modTime int64) {
				if modTime == change.Load() {
					behind.Done()
				}
			})
		})
	}
	harness.Must(b, starting.Wait())

	killed := time.Now()
	t.Replicas[doomed].Kill()
	change.Store(killed.UnixMilli())
	harness.Must(b, t.touch(b.Context(), "watched", change.Load()))
	caughtUp := make(chan struct{})
	go func() {
		behind.Wait()
		close(caughtUp)
	}()
	harness.Receive(b, "every executor to see the change", caughtUp)
	b.ReportMetric(time.Since(killed).Seconds(), "all-resumed-s")
	b.ReportMetric(residentMegabytes(b, t.pid(leader), "VmHWM"), "leader-peak-MB")
}
