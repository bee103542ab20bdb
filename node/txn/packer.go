package txn

import (
	"sync"

	"github.com/tideline/tideline/fsm"
)

// maxPacked keeps an entry to tens of kilobytes.
const maxPacked = 256

// packer gathers the lock changes that arrive while earlier ones are being replicated into one
// log entry. A change that finds none under way goes at once. Only one entry is in flight: a second
// would halve their size, and then wait for the same disk.
type packer struct {
	replicate func(fsm.ChangeLocks) (refusals []error, err error)
	turn      chan struct{} // holds a token while a pack is in flight

	mu   sync.Mutex
	open *pack // takes further changes, or is nil
}

type pack struct {
	changes  fsm.ChangeLocks
	done     chan struct{}
	refusals []error
	err      error
}

func newPacker(replicate func(fsm.ChangeLocks) ([]error, error)) *packer {
	return &packer{replicate: replicate, turn: make(chan struct{}, 1)}
}

// add returns once the change is applied, is refused, or has an unknown outcome.
func (p *packer) add(change fsm.LockChange) error {
	shared, place := p.join(change)
	if place == 0 {
		p.send(shared)
	}
	<-shared.done
	if shared.err == nil && shared.refusals[place] != nil {
		return refusedError{shared.refusals[place]}
	}
	return shared.err
}

func (p *packer) join(change fsm.LockChange) (shared *pack, place int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil || len(p.open.changes) == maxPacked {
		p.open = &pack{done: make(chan struct{})}
	}
	p.open.changes = append(p.open.changes, change)
	return p.open, len(p.open.changes) - 1
}

func (p *packer) send(shared *pack) {
	p.turn <- struct{}{}
	p.mu.Lock()
	if p.open == shared {
		p.open = nil
	}
	p.mu.Unlock()
	shared.refusals, shared.err = p.replicate(shared.changes)
	close(shared.done)
	<-p.turn
}
