package transport

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/tideline/tideline/fsm"
	"github.com/tideline/tideline/node/txn"
	"github.com/tideline/tideline/transport/api"
)

type lockService struct {
	api.UnimplementedLockServiceServer
}

func locate(ctx context.Context, target *api.LockTarget) (string, error) {
	return manager(ctx).Locate(ctx, txn.Target{Table: target.GetTable(), Location: target.GetLocation()})
}

func (lockService) AcquireLock(ctx context.Context, r *api.AcquireLockRequest) (*api.AcquireLockResponse, error) {
	location, err := locate(ctx, r.GetTarget())
	if err != nil {
		return nil, err
	}
	claim := fsm.Claim{ID: r.GetRequestId(), Owner: r.GetOwner(), TTL: cmp.Or(r.GetTtl().AsDuration(), txn.DefaultLockTTL)}
	lock, err := manager(ctx).Acquire(ctx, location, claim, r.GetWait().AsDuration())
	if err != nil {
		return nil, err
	}
	reply := &api.AcquireLockResponse{Location: location, Ttl: durationpb.New(claim.TTL)}
	if table, ok := manager(ctx).Cluster.State().TableAt(location); ok {
		reply.Table = table.Name
	}
	if lock.Holder != nil && lock.Holder.ID == claim.ID {
		reply.Token = lock.Holder.Token
	} else {
		reply.Holder = api.Text(manager(ctx).DescribeHolder(lock))
	}
	return reply, nil
}

func (lockService) RenewLock(ctx context.Context, r *api.RenewLockRequest) (*api.RenewLockResponse, error) {
	location, err := locate(ctx, r.GetTarget())
	if err != nil {
		return nil, err
	}
	return &api.RenewLockResponse{}, manager(ctx).RenewLock(ctx, location, r.GetRequestId())
}

func (lockService) ReleaseLock(ctx context.Context, r *api.ReleaseLockRequest) (*api.ReleaseLockResponse, error) {
	location, err := locate(ctx, r.GetTarget())
	if err != nil {
		return nil, err
	}
	return &api.ReleaseLockResponse{}, manager(ctx).Release(location, r.GetRequestId())
}

func (lockService) RevokeLock(ctx context.Context, r *api.RevokeLockRequest) (*api.RevokeLockResponse, error) {
	location, err := locate(ctx, r.GetTarget())
	if err != nil {
		return nil, err
	}
	claim, err := manager(ctx).Revoke(location, r.GetToken())
	return &api.RevokeLockResponse{Revoked: fromClaim(ctx, location, claim)}, err
}

func (lockService) ListLocks(ctx context.Context, r *api.ListLocksRequest) (*api.ListLocksResponse, error) {
	state, err := leaderIn(ctx).Confirm(ctx)
	if err != nil {
		return nil, err
	}
	locks := state.Locks()
	if r.GetTarget() != nil {
		location, err := locate(ctx, r.GetTarget())
		if err != nil {
			return nil, err
		}
		locks = slices.Values([]fsm.Lock{state.Lock(location)})
	}
	reply := &api.ListLocksResponse{}
	for lock := range locks {
		if !lock.InUse() {
			continue
		}
		converted := &api.Lock{Location: lock.Location, Holder: fromClaim(ctx, lock.Location, lock.Holder), Publishing: lock.Step}
		if table, ok := state.TableAt(lock.Location); ok {
			converted.Table = table.Name
		}
		for _, waiter := range lock.Waiters {
			converted.Waiters = append(converted.Waiters, fromClaim(ctx, lock.Location, waiter))
		}
		reply.Locks = append(reply.Locks, converted)
	}
	return reply, nil
}

func fromClaim(ctx context.Context, location string, claim *fsm.Claim) *api.Claim {
	if claim == nil {
		return nil
	}
	converted := &api.Claim{Owner: claim.Owner, Token: claim.Token, Since: timestamppb.New(time.UnixMilli(claim.Since)), Revoked: claim.Revoked}
	if claim.TTL > 0 {
		converted.Ttl, converted.LeaseLeft = durationpb.New(claim.TTL), durationpb.New(manager(ctx).LeaseLeft(location, claim))
	}
	return converted
}
