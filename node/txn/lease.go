package txn

import (
	"sync"
	"time"
)

// Grace is how much longer than its holder the leader counts a lease. It covers clocks that run
// at different rates, and gives a holder that has lost its lease the time to stop.
func Grace(ttl time.Duration) time.Duration { return max(ttl/10, 500*time.Millisecond) }

// lease describes the lease on something in the replicated state.
type lease struct {
	key leaseKey
	ttl time.Duration
	// needed reports whether the state still has the thing. It must not block.
	needed func() bool
	// expire takes the thing out of the state, and returns once it has, or the term is over.
	expire func()
}

// leaseKey is a location with either a claim's ID or a transaction's time.
type leaseKey struct{ location, claim, time string }

// leases are the term's lease clocks.
//
// Invariant: once a lease has lapsed it is never renewed, so no renewal is acknowledged while
// the command that ends the lease is on its way through the log.
type leases struct {
	mu      sync.Mutex
	clocks  map[leaseKey]*clock
	stopped bool
}

type clock struct {
	lease
	holds    int
	lapsed   bool
	deadline time.Time
	timer    *time.Timer
}

func newLeases() *leases { return &leases{clocks: map[leaseKey]*clock{}} }

// hold stops a lease's clock until release, which starts it anew if it is still needed.
// It reports false if the lease has lapsed; release then does nothing.
func (l *leases) hold(terms lease) (release func(), ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.clocks[terms.key]
	if c == nil {
		c = &clock{lease: terms}
		l.clocks[terms.key] = c
	}
	if c.lapsed {
		return func() {}, false
	}
	c.holds++
	c.ttl = max(c.ttl, terms.ttl)
	return func() { l.release(c) }, true
}

func (l *leases) release(c *clock) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.holds--; c.holds > 0 {
		return
	}
	if c.timer != nil {
		c.timer.Stop()
	}
	if l.stopped || !c.needed() {
		delete(l.clocks, c.key)
		return
	}
	length := c.ttl + Grace(c.ttl)
	c.deadline = time.Now().Add(length)
	c.timer = time.AfterFunc(length, func() { l.ring(c) })
}

// renew starts a lease anew, or forgets one that is no longer needed. It reports false if it has lapsed.
func (l *leases) renew(terms lease) bool {
	release, ok := l.hold(terms)
	release()
	return ok
}

func (l *leases) ring(c *clock) {
	l.mu.Lock()
	due := l.clocks[c.key] == c && !l.stopped && !c.lapsed && c.holds == 0 && !time.Now().Before(c.deadline)
	c.lapsed = c.lapsed || due
	l.mu.Unlock()
	if !due {
		return
	}
	c.expire()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.needed() {
		delete(l.clocks, c.key)
	}
}

// left is how long a lease still runs for its holder.
func (l *leases) left(key leaseKey) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.clocks[key]
	if c == nil {
		return 0
	}
	if c.holds > 0 {
		return c.ttl
	}
	return max(time.Until(c.deadline)-Grace(c.ttl), 0)
}

func (l *leases) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
	for _, c := range l.clocks {
		if c.timer != nil {
			c.timer.Stop()
		}
	}
}
