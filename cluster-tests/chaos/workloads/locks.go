package workloads

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/transport/api"
)

// lockTTL runs out under many faults, and within some holds.
const lockTTL = 1500 * time.Millisecond

// Locks has two clients compete for one lock, and a third look at who holds it.
func Locks(r *Round) {
	count(r, "locks", &r.Locks, func(l history.LockCall) bool { return l.Verb == history.Acquire })
	target := executor.LockTarget{Location: r.rig.Lake + "/" + r.newID("lock")}
	for _, name := range []string{"locker 1", "locker 2"} {
		lease := &leaseTimer{history: r.History}
		a := r.newActor(name, grpc.WithChainUnaryInterceptor(lease.intercept))
		a.work(300*time.Millisecond, func() { a.hold(target, lease) })
	}
	a := r.newActor("onlooker")
	a.work(400*time.Millisecond, func() {
		look := history.LockCall{Client: a.name, Verb: history.Look}
		call := a.Now()
		if locks, err := a.Locks(a.ctx, target); a.ok(err) {
			if len(locks) > 0 && locks[0].Holder != nil {
				look.Token = locks[0].Holder.Token
			}
			look.Span = a.Since(call)
			r.Locks.Add(look)
		}
	})
}

func (a *actor) hold(target executor.LockTarget, lease *leaseTimer) {
	// Lock asks again for as long as grants arrive with too little of their lease left.
	waiting, cancel := context.WithTimeout(a.working, 4*a.lease(lockTTL))
	defer cancel()
	call := a.Now()
	lock, err := a.Lock(waiting, target, executor.LockOptions{TTL: a.lease(lockTTL), Owner: a.name})
	if a.keptLease(err == nil); !a.ok(err, executor.ErrLeaseLost, context.Canceled) {
		return
	}
	a.History.Locks.Add(history.LockCall{Span: a.Since(call), Client: a.name, Verb: history.Acquire, Token: lock.Token})
	a.pause(lock.Context(), pick(a.random, lockTTL/20, lockTTL/10, lockTTL/5, lockTTL))

	release := history.LockCall{Client: a.name, Verb: history.Release, Token: lock.Token}
	release.Call, release.Return = min(a.Now(), time.Duration(lease.ends.Load())), history.Never
	if a.ok(lock.Unlock(a.ctx), executor.ErrLeaseLost) {
		release.Return = a.Now()
	}
	a.History.Locks.Add(release)
}

// leaseTimer works out until when the cluster has promised a client its lock. The lock's context
// would do, but on a slow machine it can be seen to end later than it did.
type leaseTimer struct {
	history   *history.History
	ttl, ends atomic.Int64
}

func (l *leaseTimer) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	sent, ttl := l.history.Now(), l.ttl.Load()
	err := invoke(ctx, method, request, reply, conn, options...)
	acquire, acquiring := request.(*api.AcquireLockRequest)
	if acquiring {
		ttl = int64(acquire.GetTtl().AsDuration())
		l.ttl.Store(ttl)
	}
	if err == nil && (acquiring || method == api.LockService_RenewLock_FullMethodName) {
		l.ends.Store(int64(sent) + ttl)
	}
	return err
}
