package metasync

import (
	"container/list"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// class is why a listing is wanted. A lesser class is more urgent.
type class uint8

const (
	demanded class = iota // a caller waits for it
	active                // the table is watched, busy or hinted at, or is being added
	routine               // the table is idle, or the leader is new
	retry                 // the table's last listing failed
	classes
)

// rota shares a contended metastore out: half to callers, and some to everyone.
// A class with nothing waiting leaves its place to the most urgent one that has.
var rota = [...]class{demanded, active, demanded, active, demanded, routine, demanded, active, demanded, retry}

// ticket is a listing's place in a gate's queue.
type ticket struct {
	class class
	cost  int    // the requests that it expects to make, paid on admission
	admit func() // called with the mutex held, and must not block
	place *list.Element
}

// gate admits the listings of one metastore, within its request budget and concurrency limit.
// It is guarded by the Syncer's mutex, except where a method says otherwise.
type gate struct {
	name        string
	budget      rate.Limit
	limiter     *rate.Limiter // may go into debt, so that a listing never stops between pages
	concurrency int
	spacing     time.Duration // between the first listings of a term

	queues    [classes]list.List
	queued    [classes]int // the cost of each queue
	running   int
	retrying  int
	turn      int // in rota
	refill    *time.Timer
	nextFirst time.Time
}

func newGate(mu *sync.Mutex, name string, remote bool, config Config) *gate {
	g := &gate{name: name, budget: rate.Inf, concurrency: config.Concurrency, spacing: 2 * time.Millisecond}
	if remote {
		g.budget = rate.Limit(config.Budget)
		g.spacing = 4 * time.Second / time.Duration(config.Budget) // half of the budget, at two requests each
	}
	g.limiter = rate.NewLimiter(g.budget, config.Budget)
	g.refill = time.AfterFunc(time.Hour, func() {
		mu.Lock()
		defer mu.Unlock()
		g.dispatch()
	})
	g.refill.Stop()
	return g
}

// enqueue may admit the ticket before it returns.
func (g *gate) enqueue(t *ticket) {
	t.cost = min(t.cost, g.limiter.Burst())
	t.place = g.queues[t.class].PushBack(t)
	g.queued[t.class] += t.cost
	g.dispatch()
}

// withdraw takes a ticket out of its queue, and reports whether it was still there.
func (g *gate) withdraw(t *ticket) bool {
	if t.place == nil {
		return false
	}
	g.queues[t.class].Remove(t.place)
	g.queued[t.class] -= t.cost
	t.place = nil
	return true
}

// release frees the place of an admitted ticket.
func (g *gate) release(t *ticket) {
	g.running--
	if t.class == retry {
		g.retrying--
	}
	g.dispatch()
}

func (g *gate) dispatch() {
	for g.running < g.concurrency {
		t := g.next()
		if t == nil {
			return
		}
		if wait := g.timeToAfford(1); wait > 0 {
			g.refill.Reset(wait)
			return
		}
		g.withdraw(t)
		g.limiter.ReserveN(time.Now(), t.cost)
		g.turn = (g.turn + 1) % len(rota)
		g.running++
		if t.class == retry {
			g.retrying++
		}
		t.admit()
	}
}

func (g *gate) next() *ticket {
	for _, c := range [...]class{rota[g.turn], demanded, active, routine, retry} {
		if c == retry && g.retrying >= max(1, g.concurrency/2) {
			continue // tables that hang time after time leave room for the others
		}
		if front := g.queues[c].Front(); front != nil {
			return front.Value.(*ticket)
		}
	}
	return nil
}

func (g *gate) timeToAfford(requests int) time.Duration {
	if g.budget == rate.Inf {
		return 0
	}
	seconds := (float64(requests) - g.limiter.Tokens()) / float64(g.limiter.Limit())
	return max(0, time.Duration(seconds*float64(time.Second)))
}

// callersWait estimates how long the budget would hold back one more caller's listing.
func (g *gate) callersWait() time.Duration {
	ahead := g.queued[demanded]
	others := g.queued[active] + g.queued[routine] + g.queued[retry]
	return g.timeToAfford(1 + ahead + min(ahead, others))
}

// charge takes one request from the budget. It needs no lock.
func (g *gate) charge() { g.limiter.Reserve() }

// adapt halves the rate when the store throttles, and wins it back a little with each success.
func (g *gate) adapt(throttled bool) {
	if g.budget == rate.Inf {
		return
	}
	if throttled {
		g.limiter.SetLimit(max(g.limiter.Limit()/2, g.budget/16))
		g.limiter.ReserveN(time.Now(), max(0, int(g.limiter.Tokens())/2))
	} else {
		g.limiter.SetLimit(min(g.limiter.Limit()+g.budget/64, g.budget))
	}
}

// stagger returns the next free moment for a listing that is in no hurry, so that many are no stampede.
func (g *gate) stagger(now time.Time) time.Time {
	if g.nextFirst.Before(now) {
		g.nextFirst = now
	}
	at := g.nextFirst
	g.nextFirst = at.Add(g.spacing)
	return at
}
