package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/timeline"
	"github.com/tideline/tideline/transport/api"
)

// Share is one attempt at one task of a transaction.
type Share struct {
	Transaction
	Task int
	// Attempt tells tries at the task apart. The highest one to report is committed.
	Attempt uint64
}

// Share returns a new attempt at a task. Attempts are numbered by the clock, so the latest usually
// wins. Either way only one does.
func (t Transaction) Share(task int) Share {
	return Share{Transaction: t, Task: task, Attempt: uint64(time.Now().UnixMicro())}
}

// Stager writes a share's data files into its staging folder, and returns them. Its context ends
// if the transaction does, or loses its lease.
type Stager func(ctx context.Context, share Share) ([]DataFile, error)

// stage runs a stager while it keeps the transaction's lease.
func (c *Client) stage(ctx context.Context, share Share, stager Stager) ([]DataFile, error) {
	alive, stop := c.KeepAlive(ctx, share.Transaction)
	defer stop()
	files, err := stager(alive, share)
	if alive.Err() != nil {
		return nil, context.Cause(alive)
	}
	return files, err
}

// Write runs a whole transaction of one task in this process: it begins, stages and commits, or
// prepares if b says so. If staging fails, it aborts.
//
// With a request ID it is safe to repeat after any failure, and does not call stager for a
// transaction that has its files already. After [ErrUnavailable], only that tells the outcome.
func (c *Client) Write(ctx context.Context, table string, b Begin, stager Stager) (TransactionStatus, error) {
	b.Tasks = 1
	status, err := c.Begin(ctx, table, b)
	if err != nil {
		return TransactionStatus{}, err
	}
	share := status.Share(0)
	if share.Awaits(0) {
		files, err := c.stage(ctx, share, stager)
		if err == nil {
			if status, err = c.Report(ctx, share, files); err == nil {
				return status, nil
			}
			if errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
				return TransactionStatus{}, fmt.Errorf("transaction %s may yet commit: %w", share.Time, err)
			}
		}
		if !c.overtaken(ctx, share, err) {
			return TransactionStatus{}, err
		}
	}
	if b.Prepare {
		return c.Prepare(ctx, table, share.Time, nil)
	}
	return c.Commit(ctx, table, share.Time, nil)
}

// overtaken aborts after a failure, unless it finds that a repeat of the same request has done the work.
func (c *Client) overtaken(ctx context.Context, share Share, failure error) bool {
	if errors.Is(failure, ErrTooLate) {
		return true
	}
	request := &api.AbortRequest{Table: share.Table, Time: share.Time, IfLeased: true}
	_, err := c.abort(context.WithoutCancel(ctx), request, failure.Error()) // or else its lease runs out
	return errors.Is(err, ErrTooLate)
}

// RunTasks makes this process one of a parallel writer's executors. For each transaction that the
// writer begins, it stages those of the given tasks that have not reported, side by side, and reports
// them. It renews the lease meanwhile. Two executors may take the same task: only one's files count.
//
// It carries on past transactions that end without it. It returns as [View.Run] does, so with a
// stager's error; the transaction then stays open for another executor until its lease runs out.
func (v *View) RunTasks(ctx context.Context, writer string, tasks []int, stager Stager, options ...RunOption) error {
	return v.Run(ctx, func(ctx context.Context, instant timeline.Instant) error {
		t, ok := v.Snapshot().Transaction(instant.Time)
		if !ok || t.Writer != writer {
			return nil
		}
		group, ctx := errgroup.WithContext(ctx)
		for _, task := range tasks {
			if t.Awaits(task) {
				group.Go(func() error { return v.runTask(ctx, t.Share(task), stager) })
			}
		}
		return group.Wait()
	}, options...)
}

func (v *View) runTask(ctx context.Context, share Share, stager Stager) error {
	c := v.client
	files, err := c.stage(ctx, share, stager)
	for reported := false; err == nil && !reported; {
		_, err = c.Report(ctx, share, files)
		if reported = err == nil; errors.Is(err, ErrUnavailable) && ctx.Err() == nil {
			err = nil // a handler is called only once, so it must outlast an outage
		}
	}
	if err == nil || errors.Is(err, ErrLeaseLost) || errors.Is(err, ErrTooLate) {
		return nil
	}
	// The staging folder goes with the transaction, which a stager can notice before the view does.
	if status, asking := c.Transaction(ctx, share.Table, share.Time); asking == nil && !status.Awaits(share.Task) {
		return nil
	}
	return fmt.Errorf("task %d: %w", share.Task, err)
}

// Await waits until a transaction's tasks have committed or prepared it, and otherwise fails as
// [Client.Commit] does. It renews no lease, so a task that no executor takes ends in [ErrAborted].
// The client's timeout does not bound the wait.
func (c *Client) Await(ctx context.Context, table, instantTime string) (TransactionStatus, error) {
	if _, err := c.Transaction(ctx, table, instantTime); err != nil { // the view is then no older
		return TransactionStatus{}, err
	}
	view, err := c.View(ctx, table)
	if err != nil {
		return TransactionStatus{}, err
	}
	defer view.Close()
	if _, err := view.WaitFor(ctx, func(s *Snapshot) bool {
		t, ok := s.Transaction(instantTime)
		return !ok || t.Phase == Prepared || t.Phase.Finished()
	}); err != nil {
		return TransactionStatus{}, err
	}
	status, err := c.Transaction(ctx, table, instantTime)
	if err != nil || status.Phase == Prepared {
		return status, err
	}
	return c.Commit(ctx, table, instantTime, nil) // it is decided either way, and this only says how
}
