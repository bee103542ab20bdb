package executor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/tideline/tideline/transport/api"
)

// maxLockRenewal bounds the time between two renewals, and so how long a holder takes to notice a revocation.
const maxLockRenewal = time.Second

// LockTarget names a table's lock. Set one field.
type LockTarget struct {
	Table string
	// Location may be any under the servers' roots, even one that holds no table yet.
	Location string
}

func (t LockTarget) onWire() *api.LockTarget {
	switch {
	case t.Table != "":
		return &api.LockTarget{Target: &api.LockTarget_Table{Table: t.Table}}
	case t.Location != "":
		return &api.LockTarget{Target: &api.LockTarget_Location{Location: t.Location}}
	default:
		return nil
	}
}

// LockOptions changes the defaults of [Client.Lock].
type LockOptions struct {
	// TTL is how long the lock outlives a holder that has died. The default is 15 seconds.
	TTL time.Duration
	// Owner tells the person on call who this is. The default names the program, process and host.
	Owner string
	// Waiting, unless nil, is called now and then during the wait, with words that follow "the lock".
	Waiting func(holder string)
}

// Lock is a held table lock, whose lease the client renews until Unlock.
type Lock struct {
	// Token is greater than that of every earlier grant. Pass it to whatever the lock protects.
	Token uint64
	// Location is the canonical location that the lock goes by.
	Location string

	client *Client
	id     string
	ctx    context.Context
	end    context.CancelCauseFunc
}

// Lock waits its turn for a table's lock, first come first served. ctx bounds only the wait,
// and the client's timeout only each call within it. The caller must Unlock.
func (c *Client) Lock(ctx context.Context, target LockTarget, options LockOptions) (*Lock, error) {
	request := &api.AcquireLockRequest{
		Target: target.onWire(), RequestId: rand.Text(), Owner: cmp.Or(options.Owner, thisProcess()),
		Ttl: durationpb.New(options.TTL), Wait: durationpb.New(0), // the first answer comes at once, and names the holder
	}
	grant, sent, err := c.queue(ctx, request, options.Waiting)
	if err != nil {
		// Failing this, the place in the queue lapses by itself.
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(c.timeout/2, time.Second))
		defer cancel()
		_ = c.release(leaving, request.GetTarget(), request.GetRequestId())
		return nil, err
	}

	l := &Lock{Token: grant.GetToken(), Location: grant.GetLocation(), client: c, id: request.GetRequestId()}
	renewal := &api.RenewLockRequest{Target: LockTarget{Location: l.Location}.onWire(), RequestId: l.id}
	ttl := grant.GetTtl().AsDuration()
	l.ctx, l.end = lease{what: "the lock on " + l.Location, ttl: ttl, interval: min(ttl/4, maxLockRenewal), renew: func(ctx context.Context) error {
		_, err := invoke(ctx, c, api.NewLockServiceClient, api.LockServiceClient.RenewLock, renewal)
		return err
	}}.keep(UnderLock(context.WithoutCancel(ctx), grant.GetTable(), l.Token), c, sent)
	return l, nil
}

// queue asks until the lock is granted with at least half of its lease left. It returns when it last asked.
func (c *Client) queue(ctx context.Context, request *api.AcquireLockRequest, waiting func(string)) (*api.AcquireLockResponse, time.Time, error) {
	var holder string
	for {
		sent := time.Now()
		reply, err := invoke(ctx, c, api.NewLockServiceClient, api.LockServiceClient.AcquireLock, request)
		if holder != "" && err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = &Error{Kind: ErrInUse, Message: "timed out waiting for the lock, which " + holder, contextErr: ctx.Err()}
		}
		if err != nil || (reply.GetToken() != 0 && time.Since(sent) < reply.GetTtl().AsDuration()/2) {
			return reply, sent, err
		}
		request.Target, request.Wait = LockTarget{Location: reply.GetLocation()}.onWire(), durationpb.New(c.timeout/2)
		if holder = reply.GetHolder(); holder != "" && waiting != nil {
			waiting(holder)
		}
	}
}

func (c *Client) release(ctx context.Context, target *api.LockTarget, id string) error {
	_, err := invoke(ctx, c, api.NewLockServiceClient, api.LockServiceClient.ReleaseLock, &api.ReleaseLockRequest{Target: target, RequestId: id})
	return err
}

// Context ends before anyone else can be granted the lock: with the cause [ErrLeaseLost] if the
// lease ran out or was revoked. The holder then has at least half a second to stop.
// Given this context, transactions on the table run under the lock instead of queueing behind it.
func (l *Lock) Context() context.Context { return l.ctx }

// Unlock passes the lock on. Call it once the work has stopped, even if the lease is lost:
// that spares the next holder the rest of the lease, and Unlock then returns [ErrLeaseLost].
func (l *Lock) Unlock(ctx context.Context) error {
	l.end(ErrClosed)
	err := l.client.release(ctx, LockTarget{Location: l.Location}.onWire(), l.id)
	if cause := context.Cause(l.ctx); errors.Is(cause, ErrLeaseLost) {
		return cause
	}
	return err
}

type lockKey struct{ table string }

// UnderLock returns a context whose transactions on a table run under the grant with that token,
// instead of queueing behind it. They fail with [ErrLeaseLost] once the grant has ended.
func UnderLock(ctx context.Context, table string, token uint64) context.Context {
	return context.WithValue(ctx, lockKey{table}, token)
}

func lockToken(ctx context.Context, table string) uint64 {
	token, _ := ctx.Value(lockKey{table}).(uint64)
	return token
}

// Claim is one party's hold on a lock, or place in its queue.
type Claim struct {
	Owner string
	// Token is zero while it waits.
	Token uint64
	// Since is when it began to hold, or to wait.
	Since time.Time
	// TTL and LeaseLeft are zero for Tideline's own steps, which need no lease.
	TTL, LeaseLeft time.Duration
	Revoked        bool
}

// LockStatus describes a lock that is in use.
type LockStatus struct {
	Location string
	// Table is empty if none has been added there.
	Table   string
	Holder  *Claim
	Waiters []Claim
	// Publishing is the time of the transaction whose decided step keeps the lock, if one does.
	Publishing string
}

// Locks describes the locks in use, by location: the target's, or all for the zero target.
func (c *Client) Locks(ctx context.Context, target LockTarget) ([]LockStatus, error) {
	reply, err := invoke(ctx, c, api.NewLockServiceClient, api.LockServiceClient.ListLocks, &api.ListLocksRequest{Target: target.onWire()})
	var locks []LockStatus
	for _, lock := range reply.GetLocks() {
		status := LockStatus{Location: lock.GetLocation(), Table: lock.GetTable(), Publishing: lock.GetPublishing()}
		if lock.GetHolder() != nil {
			status.Holder = new(claimOf(lock.GetHolder()))
		}
		for _, waiter := range lock.GetWaiters() {
			status.Waiters = append(status.Waiters, claimOf(waiter))
		}
		locks = append(locks, status)
	}
	return locks, err
}

// Revoke ends one grant of a lock. A live holder notices within a second and lets go; a dead one's
// lock passes on after the returned claim's LeaseLeft. It fails with [ErrLeaseLost] if that grant is not the present one.
func (c *Client) Revoke(ctx context.Context, target LockTarget, token uint64) (Claim, error) {
	reply, err := invoke(ctx, c, api.NewLockServiceClient, api.LockServiceClient.RevokeLock, &api.RevokeLockRequest{Target: target.onWire(), Token: token})
	if err != nil {
		return Claim{}, err
	}
	return claimOf(reply.GetRevoked()), nil
}

func claimOf(claim *api.Claim) Claim {
	return Claim{
		Owner: claim.GetOwner(), Token: claim.GetToken(), Since: claim.GetSince().AsTime(),
		TTL: claim.GetTtl().AsDuration(), LeaseLeft: claim.GetLeaseLeft().AsDuration(), Revoked: claim.GetRevoked(),
	}
}
