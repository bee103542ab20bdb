package workloads

import (
	"context"
	"time"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
	"github.com/tideline/tideline/executor"
)

// Writes is two copies of a service that compete for one checkpoint. Each repeats its request
// until it knows the outcome, and sometimes once more, as after a reply that was lost.
func Writes(r *Round) {
	countCommits(r)
	for _, name := range []string{"copy 1", "copy 2"} {
		a := r.newActor(name)
		a.work(2*time.Second, func() { a.write(pick(a.random, r.writable...)) })
	}
}

func (a *actor) write(t table) {
	const writer = "service"
	call := a.Now()
	seen, err := a.Checkpoint(a.ctx, t.name, writer)
	if !a.ok(err) {
		return
	}
	a.Swaps.Add(history.Swap{Span: a.Since(call), Client: a.name, Table: t.name, Verb: history.Look, Value: string(seen), Outcome: history.OK})

	request := a.newID("write")
	begin := executor.Begin{RequestID: request, TTL: a.lease(transactionTTL)}
	if a.random.IntN(3) > 0 {
		begin.Writer, begin.Checkpoint = writer, &executor.Checkpoint{Expected: seen, Next: []byte(request)}
	}
	call = a.Now()
	outcome := a.writeUntilKnown(t, begin)
	a.keptLease(outcome != history.Aborted)
	a.Batches.Add(history.Batch{Table: t.name, Rows: rowIDs(request, 0), Outcome: outcome})
	if begin.Checkpoint != nil {
		a.Swaps.Add(history.Swap{Span: a.Since(call), Client: a.name, Table: t.name, Verb: history.Set, Value: string(seen), Next: request, Outcome: outcome})
	}
	if outcome == history.OK && a.random.IntN(2) == 0 {
		a.writeUntilKnown(t, begin)
	}
}

func (a *actor) writeUntilKnown(t table, begin executor.Begin) history.Outcome {
	for call := a.Now(); ; {
		status, err := a.Write(a.ctx, t.name, begin, t.stager(a.Client, begin.RequestID))
		if err == nil {
			a.Steps.Add(history.Step{Span: a.Since(call), Client: a.name, Table: t.name, Time: status.Time, Verb: history.Begin, Outcome: history.OK})
			return a.recordCommit(t, status.Time, call, status, nil)
		}
		// Staging can fail in many ways once a rollback has taken its folder. The repeat then says so.
		if isAny(err, executor.ErrAborted, executor.ErrConflict, executor.ErrLost, executor.ErrReused) || !a.pause(a.ctx, 100*time.Millisecond) {
			return a.outcomeOf(err)
		}
	}
}

// Tasks has a coordinator begin transactions whose shares are written by executors that keep dying.
func Tasks(r *Round) {
	const writer = "job"
	t := r.writable[r.number%len(r.writable)]
	for _, tasks := range [][]int{{0, 1}, {1}} { // task 1 has two takers
		a := r.newActor(r.newID("executor"))
		a.follow(func() {
			for ; a.pause(a.ctx, 100*time.Millisecond); a.connect() {
				life, die := context.WithTimeout(a.ctx, time.Second+time.Duration(a.random.Int64N(int64(15*time.Second))))
				if view, err := a.View(life, t.name); a.ok(err) {
					_ = view.RunTasks(life, writer, tasks, t.stager(a.Client, "")) // its successor carries on, however it ends
				}
				die()
				a.disconnect()
			}
		})
	}

	a := r.newActor("coordinator")
	a.work(3*time.Second, func() {
		request, call := a.newID("tasks"), a.Now()
		// The executors may commit it before its beginning is acknowledged.
		batch := history.Batch{Table: t.name, Rows: rowIDs(request, 0, 1), Outcome: history.Unknown}
		if begun, ok := a.begin(t, executor.Begin{RequestID: request, Writer: writer, Tasks: 2}); ok {
			status, err := a.Await(a.ctx, t.name, begun.Time)
			batch.Outcome = a.recordCommit(t, begun.Time, call, status, err)
		}
		a.keptLease(batch.Outcome == history.OK)
		a.Batches.Add(batch)
	})
}
