package workloads

import (
	"errors"
	"sync"
	"time"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
	"github.com/tideline/tideline/executor"
)

// transactionTTL runs out under the longer faults.
const transactionTTL = 3 * time.Second

// Transactions takes each step by itself, and ends transactions in every way that there is.
func Transactions(r *Round) {
	countCommits(r)
	a := r.newActor("stepper")
	a.work(400*time.Millisecond, func() { a.transact(pick(a.random, r.writable...)) })
}

func countCommits(r *Round) {
	count(r, "commits", &r.Batches, func(b history.Batch) bool { return b.Outcome == history.OK })
}

func (a *actor) transact(t table) {
	request := a.newID("steps")
	batch := history.Batch{Table: t.name, Rows: rowIDs(request, 0), Outcome: history.Aborted} // as long as nobody asks to commit it
	defer func() { a.Batches.Add(batch) }()
	begun, ok := a.begin(t, executor.Begin{RequestID: request})
	ok = ok && a.report(t, begun)
	if a.keptLease(ok); !ok {
		return
	}
	switch ending := a.random.IntN(12); {
	case ending == 0: // its lease runs out
	case ending <= 2:
		a.abort(t, begun.Time)
	case ending <= 4:
		var racing sync.WaitGroup
		racing.Go(func() { a.abort(t, begun.Time) })
		batch.Outcome = a.commit(t, begun.Time)
		racing.Wait()
	case ending <= 6:
		a.ok(a.insist(func() error {
			_, err := a.Prepare(a.ctx, t.name, begun.Time, nil)
			return err
		}), executor.ErrAborted)
		for batch.Outcome = history.Unknown; batch.Outcome == history.Unknown && a.pause(a.ctx, 100*time.Millisecond); {
			batch.Outcome = a.commit(t, begun.Time)
		}
	default:
		batch.Outcome = a.commit(t, begun.Time)
	}
	a.read(t.name, executor.Linearizable)
}

func (a *actor) begin(t table, begin executor.Begin) (status executor.TransactionStatus, ok bool) {
	begin.TTL = a.lease(transactionTTL)
	call := a.Now()
	ok = a.ok(a.insist(func() (err error) {
		status, err = a.Begin(a.ctx, t.name, begin)
		return err
	}), executor.ErrAborted)
	if ok {
		a.Steps.Add(history.Step{Span: a.Since(call), Client: a.name, Table: t.name, Time: status.Time, Verb: history.Begin, Outcome: history.OK})
	}
	return status, ok
}

// report reports false if the rows may not be part of the transaction.
func (a *actor) report(t table, begun executor.TransactionStatus) bool {
	alive, stop := a.KeepAlive(a.ctx, begun.Transaction)
	defer stop()
	share := begun.Share(0)
	files, err := t.stager(a.Client, "")(alive, share)
	if err != nil {
		return false // a rollback may have taken the staging folder
	}
	return a.ok(a.insist(func() error {
		_, err := a.Report(a.ctx, share, files)
		return err
	}), executor.ErrAborted)
}

func (a *actor) commit(t table, instantTime string) history.Outcome {
	call := a.Now()
	status, err := a.Commit(a.ctx, t.name, instantTime, nil)
	return a.recordCommit(t, instantTime, call, status, err)
}

func (a *actor) recordCommit(t table, instantTime string, call time.Duration, status executor.TransactionStatus, err error) history.Outcome {
	step := history.Step{Span: a.Since(call), Client: a.name, Table: t.name, Time: instantTime, Verb: history.Commit, Outcome: a.outcomeOf(err)}
	if err == nil {
		step.CompletionTime = status.Instant.CompletionTime
		step.Unpublished, err = t.lacksCommit(a.ctx, instantTime)
		a.ok(err)
	}
	a.Steps.Add(step)
	return step.Outcome
}

func (a *actor) abort(t table, instantTime string) {
	call := a.Now()
	_, err := a.Abort(a.ctx, t.name, instantTime, "")
	step := history.Step{Span: a.Since(call), Client: a.name, Table: t.name, Time: instantTime, Verb: history.Abort, Outcome: history.TooLate}
	if !errors.Is(err, executor.ErrTooLate) {
		step.Outcome = a.outcomeOf(err)
	}
	a.Steps.Add(step)
}

// outcomeOf takes a lost transaction for a surprise, as no other writer touches these tables.
func (a *actor) outcomeOf(err error) history.Outcome {
	switch {
	case errors.Is(err, executor.ErrConflict):
		return history.Conflict
	case errors.Is(err, executor.ErrAborted):
		return history.Aborted
	case a.ok(err, executor.ErrLeaseLost):
		return history.OK
	default:
		return history.Unknown
	}
}
