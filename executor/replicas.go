package executor

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tideline/tideline/transport/api"
)

const (
	// A frozen replica keeps its connections open, so only a ping that goes unanswered shows it.
	pingInterval = time.Second
	pingTimeout  = time.Second
	// leaveGrace lets calls finish on a replica that still answers, when the client moves to a better one.
	leaveGrace = time.Second
)

// replicas chooses the one replica that a client talks to.
//
// Calls never choose for themselves, as they could pick one that is frozen. They ask for a check,
// and the client moves only to a replica that has just answered, and stands better than its own.
type replicas struct {
	ctx         context.Context
	seeds       []string
	dialOptions []grpc.DialOption
	checks      chan struct{}
	monitoring  sync.WaitGroup

	mu      sync.Mutex
	current *replica // nil until the first call

	members []string // only the monitor uses this
}

func newReplicas(ctx context.Context, seeds []string) *replicas {
	return &replicas{ctx: ctx, seeds: seeds, checks: make(chan struct{}, 1)}
}

// use returns the replica to call.
func (r *replicas) use() (*replica, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if r.current == nil {
		first, err := dial(r.ctx, r.seeds[rand.N(len(r.seeds))], r.dialOptions)
		if err != nil {
			return nil, err
		}
		r.current = first
		r.monitoring.Go(func() { r.monitor(first) })
	}
	return r.current, nil
}

// checkNow has the current replica looked at, without waiting for the next ping.
func (r *replicas) checkNow() {
	select {
	case r.checks <- struct{}{}:
	default:
	}
}

// wait returns once the monitor has stopped. The client must be closed.
func (r *replicas) wait() {
	_, _ = r.use() // takes the lock, so a first call that is under way has started the monitor
	r.monitoring.Wait()
}

func (r *replicas) monitor(current *replica) {
	for rest := firstPause; ; {
		own := r.ping(r.ctx, current)
		r.learn(own)
		if own.reply.GetCurrent() {
			rest = firstPause
		} else if better, found := r.survey(own); found {
			r.learn(better)
			r.move(own, better.replica)
			current, rest = better.replica, firstPause
		} else {
			rest = min(2*rest, maxPause) // thousands of clients may be looking at once
		}
		select {
		case <-time.After(rest):
		case <-r.ctx.Done():
			return
		}
		select {
		case <-r.checks:
		case <-time.After(pingInterval):
		case <-r.ctx.Done():
			return
		}
	}
}

func (r *replicas) learn(from standing) {
	if len(from.reply.GetMembers()) == 0 {
		return
	}
	r.members = r.members[:0]
	for _, member := range from.reply.GetMembers() {
		r.members = append(r.members, member.GetMember().GetAddress())
	}
}

func (r *replicas) move(from standing, to *replica) {
	r.mu.Lock()
	r.current = to
	r.mu.Unlock()
	close(from.replica.replaced)
	if from.reply == nil {
		from.replica.leave()
	} else {
		time.AfterFunc(leaveGrace, from.replica.leave)
	}
}

// survey pings every known address on a new connection, and returns the best that beats own.
// The first that is current wins, which tends to be the nearest and least loaded.
func (r *replicas) survey(own standing) (best standing, found bool) {
	addresses := slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.seeds, r.members))))
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	answers, asked := make(chan standing), 0
	for _, address := range addresses {
		if candidate, err := dial(r.ctx, address, r.dialOptions); err == nil {
			asked++
			go func() { answers <- r.ping(ctx, candidate) }()
		}
	}
	best = own
	for range asked {
		loser := <-answers
		if loser.beats(best) {
			best, loser = loser, best
		}
		if loser.replica != own.replica {
			loser.replica.leave()
		}
		if best.reply.GetCurrent() {
			cancel()
		}
	}
	return best, best.replica != own.replica
}

// standing is a replica's answer to a ping. Its reply is nil if there was none.
type standing struct {
	replica *replica
	reply   *api.PingResponse
}

func (r *replicas) ping(ctx context.Context, to *replica) standing {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	reply, _ := api.NewClusterServiceClient(to.conn).Ping(ctx, &api.PingRequest{}) // calls report their own errors
	return standing{replica: to, reply: reply}
}

func (s standing) beats(other standing) bool {
	if other.reply.GetCurrent() {
		return false
	}
	return cmp.Or(cmp.Compare(s.rank(), other.rank()), cmp.Compare(s.reply.GetAppliedIndex(), other.reply.GetAppliedIndex())) > 0
}

func (s standing) rank() int {
	switch {
	case s.reply.GetCurrent():
		return 3
	case s.reply.GetReady():
		return 2
	case s.reply != nil:
		return 1
	default:
		return 0
	}
}
