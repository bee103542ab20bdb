package workloads

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
	"github.com/tideline/tideline/executor"
)

// Catalog has one client add and remove tables, and another look for the latest.
func Catalog(r *Round) {
	count(r, "table changes", &r.TableCalls, func(c history.TableCall) bool { return c.Verb != history.Look && c.Return != history.Never })
	var latest atomic.Pointer[string]
	var attempts int // only AddTable streams, and only on the actor's goroutine
	a := r.newActor("cataloguer", grpc.WithChainStreamInterceptor(
		func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			attempts++
			return open(ctx, desc, conn, method, options...)
		}))
	a.work(time.Second, func() {
		table := r.rig.LocalTable(a.newID("guest"), 8)
		latest.Store(&table.Name)
		add := history.TableCall{Client: a.name, Table: table.Name, Verb: history.Add}
		attempts, add.Call = 0, a.Now()
		added := a.ok(a.insist(func() error {
			_, err := a.AddTable(a.ctx, executor.NewTable{Name: table.Name, Location: table.Location.String()})
			return err
		}))
		if add.Return = a.Now(); added {
			a.TableCalls.Add(add)
		}
		if add.Return = history.Never; attempts > 1 || !added {
			a.TableCalls.Add(add) // an attempt that was given up may still arrive
		}
		a.pause(a.working, 500*time.Millisecond)
		a.remove(table.Name)
		a.lookFor(table.Name)
	})

	onlooker := r.newActor("browser")
	onlooker.work(400*time.Millisecond, func() {
		if name := latest.Load(); name != nil {
			onlooker.lookFor(*name)
		}
	})
}

func (a *actor) remove(table string) {
	call := a.Now()
	// An earlier attempt may have removed it.
	if err := a.insist(func() error { return a.RemoveTable(a.ctx, table) }); errors.Is(err, executor.ErrNoTable) || a.ok(err) {
		a.TableCalls.Add(history.TableCall{Span: a.Since(call), Client: a.name, Table: table, Verb: history.Remove})
	}
}

func (a *actor) lookFor(table string) {
	call := a.Now()
	if _, err := a.Table(a.ctx, table, executor.Linearizable); errors.Is(err, executor.ErrNoTable) || a.ok(err) {
		a.TableCalls.Add(history.TableCall{Span: a.Since(call), Client: a.name, Table: table, Verb: history.Look, Present: err == nil})
	}
}
