package executor

import (
	"fmt"
	"time"

	"github.com/tideline/tideline/timeline"
	"github.com/tideline/tideline/transport/api"
)

// Snapshot is a table's timeline at one revision. It never changes.
type Snapshot struct {
	Table string
	timeline.Timeline
	Stamp

	transactions []Transaction // by time
}

// Stamp says how recent an answer is.
type Stamp struct {
	// Epoch identifies the cluster. Revisions of different epochs do not compare.
	Epoch string
	// Revision rises with every change to the table, and means the same on every replica.
	Revision uint64
	// SyncedAt is when the table was last confirmed against the metastore, by the leader's clock.
	SyncedAt time.Time
	// SyncError says why the latest listing failed, if it did. The timeline is then the last good one.
	SyncError string
	// Replica names the replica that answered.
	Replica string
	// CutOff means that this replica is not keeping up with a leader, or that a view has lost it.
	CutOff bool
}

// Age is the time since the table was last confirmed against the metastore.
func (s Stamp) Age() time.Duration { return max(time.Since(s.SyncedAt), 0) }

func stampOf(stamp *api.Stamp) Stamp {
	return Stamp{
		Epoch:     stamp.GetCursor().GetEpoch(),
		Revision:  stamp.GetCursor().GetRevision(),
		SyncedAt:  stamp.GetSyncedAt().AsTime(),
		SyncError: stamp.GetSyncError(),
		Replica:   stamp.GetReplica(),
		CutOff:    stamp.GetCutOff(),
	}
}

// snapshotOf assembles a snapshot from its pages.
func snapshotOf(table string, stamp *api.Stamp, pages ...*api.Snapshot) *Snapshot {
	var instants []timeline.Instant
	var transactions []Transaction
	for _, page := range pages {
		instants = append(instants, api.Values(page.GetInstants())...)
		for _, t := range page.GetTransactions() {
			transactions = append(transactions, transactionOf(t))
		}
	}
	return &Snapshot{Table: table, Timeline: timeline.New(instants), Stamp: stampOf(stamp), transactions: transactions}
}

// advance returns the snapshot after some changes, which may be none, under a new stamp.
func (s *Snapshot) advance(stamp *api.Stamp, changes ...*api.Change) (*Snapshot, error) {
	next := *s
	for _, change := range changes {
		if change.GetPrevious() != next.Revision {
			return nil, fmt.Errorf("replica %s sent a change to revision %d of %q, which is at %d", stamp.GetReplica(), change.GetPrevious(), s.Table, next.Revision)
		}
		next.Timeline, next.Revision = next.Apply(change.Value()), change.GetRevision()
		next.transactions = next.transactionsAfter(change.GetTransaction())
	}
	if next.Revision != stamp.GetCursor().GetRevision() {
		return nil, fmt.Errorf("replica %s skipped from revision %d of %q to %d", stamp.GetReplica(), next.Revision, s.Table, stamp.GetCursor().GetRevision())
	}
	next.Stamp = stampOf(stamp)
	if stamp.GetSyncedAt() == nil {
		next.SyncedAt = s.SyncedAt
	}
	return &next, nil
}
