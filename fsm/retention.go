package fsm

import (
	"fmt"
	"iter"

	"github.com/fxamacker/cbor/v2"
)

// Retention is how many finished transactions the cluster remembers, each with its request ID and
// outcome. One counts once more for every reportsPerUnit reports. It goes by count alone, so that
// no wrong clock can make the cluster forget.
const (
	Retention      = 100_000
	reportsPerUnit = 8
)

// ledger holds the totals that bound the state, and the source of fencing tokens.
type ledger struct {
	// LastToken is the fencing token of the latest grant, on whichever lock.
	LastToken uint64 `cbor:"1,keyasint,omitempty"`
	// Open counts the unfinished transactions, and Reported sums their weights.
	Open     int `cbor:"2,keyasint,omitempty"`
	Reported int `cbor:"3,keyasint,omitempty"`
	// Retained is how much of Retention is in use.
	Retained int `cbor:"4,keyasint,omitempty"`
}

func (l *ledger) save(encoder *cbor.Encoder) error { return encoder.Encode(l) }
func (l *ledger) load(decoder *cbor.Decoder) error { return decoder.Decode(l) }

// reference names a transaction.
type reference struct {
	Table string `cbor:"1,keyasint"`
	Added uint64 `cbor:"2,keyasint"`
	Time  string `cbor:"3,keyasint"`
}

func transactionKey(added uint64, instantTime string) string {
	return fmt.Sprintf("%x/%s", added, instantTime)
}

func (t *Transaction) retentionUnits() int { return 1 + len(t.Reports)/reportsPerUnit }

// retain strips a transaction that has just finished to what a retry needs, and forgets the oldest.
func (u *update) retain(t *Transaction) {
	u.ledger.Open--
	u.ledger.Reported -= t.Weight
	receipts := make([]*Report, len(t.Reports))
	for i, report := range t.Reports {
		receipts[i] = &Report{Task: report.Task, Attempt: report.Attempt, Digest: report.Digest}
	}
	t.Reports, t.Weight = receipts, 0
	t.Checkpoint, t.Request.Checkpoint, t.Request.Purpose = nil, nil, ""
	t.Begin.Attempt, t.Commit.Attempt, t.Rollback.Attempt = "", "", ""

	key := transactionKey(t.Added, t.Time)
	u.finished = u.finished.with(key, t)
	u.finishOrder = u.finishOrder.with(fmt.Sprintf("%016x", u.Index), key)
	u.ledger.Retained += t.retentionUnits()
	for position, key := range u.finishOrder.all() {
		if u.ledger.Retained <= Retention {
			break
		}
		u.finishOrder = u.finishOrder.without(position)
		u.forget(key)
	}
}

func (u *update) forget(key string) {
	t, _ := u.finished.get(key)
	u.finished = u.finished.without(key)
	u.ledger.Retained -= t.retentionUnits()
	// The ID may have begun a later transaction, after this one was aborted.
	if latest, _ := u.requests.get(t.Request.ID); latest.Added == t.Added && latest.Time == t.Time {
		u.requests = u.requests.without(t.Request.ID)
	}
}

// Finished yields the finished transactions that are still remembered, the latest first.
func (s *State) Finished() iter.Seq[*Transaction] {
	return func(yield func(*Transaction) bool) {
		s.finishOrder.orEmpty().Root().WalkBackwards(func(_ []byte, key string) bool {
			t, _ := s.finished.get(key)
			return !yield(t)
		})
	}
}
