package workloads

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/executor/parquet"
)

// KillOne starts a `tideline` process that writes or locks, and sends it SIGKILL while it is at work.
func (r *Round) KillOne(random *rand.Rand) string {
	a, delay := r.newActor("heir"), time.Duration(random.Int64N(int64(100*time.Millisecond)))
	if random.IntN(3) == 0 {
		defer a.disconnect()
		return a.killLocker(delay)
	}
	return a.killAppender(delay)
}

// killLocker leaves a claim that only its lease can end.
func (a *actor) killLocker(delay time.Duration) string {
	t, owner := pick(a.random, a.writable...), a.newID("doomed")
	process := a.rig.Command("lock", t.name, "--ttl", "1s", "--owner", owner, "--", "sleep", "1").Start()
	return killOnce(process, "tideline lock", delay, func() bool {
		locks, _ := a.Locks(a.ctx, executor.LockTarget{Table: t.name}) // a failure only means not yet
		return len(locks) > 0 && locks[0].Holder != nil && locks[0].Holder.Owner == owner
	})
}

// killAppender has another process take the request over, which must add its rows just once.
func (a *actor) killAppender(delay time.Duration) string {
	t, request := a.writable[0], a.newID("append")
	file := filepath.Join(a.rig.Lake, request+".parquet")
	a.must(parquetgo.WriteFile(file, rowsOf(request, 0)))
	process := a.rig.Command("append", t.name, file, "--request-id", request).Start()
	defer a.workers.Go(func() {
		defer a.disconnect()
		defer os.Remove(file)
		err := a.insist(func() error {
			_, err := parquet.Append(a.ctx, a.Client, t.storage, t.name, []string{file}, parquet.AppendOptions{RequestID: request})
			return err
		})
		a.Batches.Add(history.Batch{Table: t.name, Rows: rowIDs(request, 0), Outcome: a.outcomeOf(err)})
	})
	return killOnce(process, "tideline append", delay, func() bool {
		open, _ := a.Transactions(a.ctx, t.name, false) // a failure only means not yet
		return slices.ContainsFunc(open, func(s executor.TransactionStatus) bool { return s.RequestID == request })
	})
}

// killOnce returns the name if the process was still there to be killed, once it was at work.
func killOnce(process *harness.Process, name string, delay time.Duration, atWork func() bool) string {
	for began := time.Now(); process.Running() && time.Since(began) < 5*time.Second && !atWork(); {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(delay)
	if process.Kill(); process.Wait().Code != -1 {
		return ""
	}
	return name
}
