package transactions_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
)

func (tb *table) lock(client *executor.Client, ttl time.Duration) *executor.Lock {
	tb.t.Helper()
	lock, err := client.Lock(harness.Context(tb.t), executor.LockTarget{Table: tb.name}, executor.LockOptions{TTL: ttl, Owner: "holder"})
	harness.Must(tb.t, err)
	return lock
}

// queueBehind waits for the lock by location, and fails if it is granted while the holder's context lives.
func (tb *table) queueBehind(holder *executor.Lock) (wait func() (*executor.Lock, error)) {
	queued := make(chan string, 1)
	wait = inBackground(tb.t, func() (*executor.Lock, error) {
		lock, err := tb.client.Lock(tb.t.Context(), executor.LockTarget{Location: tb.location.String() + "/"}, executor.LockOptions{Waiting: func(holder string) {
			select {
			case queued <- holder:
			default:
			}
		}})
		if err == nil && (holder.Context().Err() == nil || lock.Token <= holder.Token) {
			return nil, fmt.Errorf("token %d was granted after %d, whose context ended with: %w", lock.Token, holder.Token, holder.Context().Err())
		}
		return lock, err
	})
	harness.Receive(tb.t, "a place in the queue", queued)
	return wait
}

func TestFailoverExpiresNoLiveLease(t *testing.T) {
	t.Parallel()
	const ttl = 8 * time.Second
	l := startLake(t, 3, nil)
	tb := l.newTable()
	begun := tb.begin(executor.Begin{TTL: ttl})
	alive, stop := l.client.KeepAlive(t.Context(), begun.Transaction)
	defer stop()
	holder := tb.lock(l.client, ttl)
	successor := tb.queueBehind(holder)

	// Only renewals can carry the leases this far.
	for since := time.Now(); time.Since(since) < ttl+time.Second; {
		leader := l.Leader()
		leader.Kill()
		leader.Start()
		l.WaitUntilHealthy()
	}

	harness.Must(t, errors.Join(context.Cause(alive), context.Cause(holder.Context())))
	tb.wantCommitted(tb.ok(l.client.Commit(holder.Context(), tb.name, begun.Time, nil)), 0)
	harness.Must(t, holder.Unlock(t.Context()))
	harness.Must(t, second(successor()))
}

func TestHolderThatIsCutOffStopsBeforeTheLockPassesOn(t *testing.T) {
	t.Parallel()
	l := startLake(t, 1, nil)
	tb := l.newTable()
	begun := tb.begin(executor.Begin{})
	var cut atomic.Bool
	partitioned := l.ClientWith([]executor.Option{executor.WithDialOptions(grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if cut.Load() {
				return status.Error(codes.Unavailable, "the network is down")
			}
			return invoke(ctx, method, request, reply, conn, options...)
		},
	))})
	holder := tb.lock(partitioned, 2*time.Second)
	successor := tb.queueBehind(holder)

	cut.Store(true)
	harness.Must(t, second(successor()))
	wantError(t, context.Cause(holder.Context()), executor.ErrLeaseLost, "did not renew")
	late := executor.UnderLock(t.Context(), tb.name, holder.Token)
	wantError(t, second(l.client.Commit(late, tb.name, begun.Time, nil)), executor.ErrLeaseLost, "not held")
}

func TestRevokedHolderIsToldAndThenLetsGo(t *testing.T) {
	t.Parallel()
	l := startLake(t, 1, nil)
	tb := l.newTable()
	holder := tb.lock(l.client, 10*time.Minute)
	successor := tb.queueBehind(holder)
	locks, err := l.client.Locks(t.Context(), executor.LockTarget{})
	if err != nil || len(locks) != 1 || locks[0].Table != tb.name || locks[0].Holder.Owner != "holder" || len(locks[0].Waiters) != 1 {
		t.Fatalf("locks = %+v, %v; want one, with its holder and a waiter", locks, err)
	}
	wantError(t, l.client.RemoveTable(t.Context(), tb.name), executor.ErrInUse, "locked")

	impatient, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	wantError(t, second(l.client.Lock(impatient, executor.LockTarget{Table: tb.name}, executor.LockOptions{})), context.DeadlineExceeded, "timed out")

	harness.Must(t, second(l.client.Revoke(t.Context(), executor.LockTarget{Table: tb.name}, holder.Token)))
	harness.Receive(t, "the holder's context to end", holder.Context().Done())
	wantError(t, holder.Unlock(t.Context()), executor.ErrLeaseLost, "revoked")
	next, err := successor()
	harness.Must(t, err)
	tb.wantCommitted(tb.ok(l.client.Write(next.Context(), tb.name, executor.Begin{}, tb.stage)), 1)
}
