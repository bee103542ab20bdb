package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tideline/tideline/timeline"
	"github.com/tideline/tideline/transport/api"
)

// The kinds of [Error] that writers meet. After ErrAborted, ErrConflict and ErrLost, none of the
// transaction's rows are in the table, or ever will be.
var (
	// ErrNotWritable means that the table is mirrored, or that a write could leave it wrong.
	ErrNotWritable = errors.New("the table cannot be written")
	// ErrInUse means that a table cannot be removed, as it is locked or has an open transaction.
	ErrInUse = errors.New("the table is in use")
	// ErrReused means that a request ID, or an attempt's number, already stands for something else.
	ErrReused = errors.New("already used for something else")
	// ErrNoTransaction means that Tideline began no transaction at that time, or has forgotten it.
	ErrNoTransaction = errors.New("no such transaction")
	// ErrTooLate means that a report was not taken, as a higher attempt or the commit came first,
	// or that an abort came after the commit.
	ErrTooLate = errors.New("too late for this transaction")
	// ErrAborted means that the transaction was aborted, or that its lease ran out.
	ErrAborted = errors.New("the transaction was aborted")
	// ErrConflict means that it was aborted because its writer's checkpoint was not the expected one.
	ErrConflict = errors.New("the checkpoint is not the expected one")
	// ErrLost means that another writer rolled it back.
	ErrLost = errors.New("the transaction is lost")
	// ErrLeaseLost means that a lock was revoked, or that a lease was not renewed in time.
	ErrLeaseLost = errors.New("the lease is lost")
)

// Phase is how far a transaction has come.
type Phase int

// The phases. A transaction goes from Open, or Prepared, either to Committed or to Aborted or Lost.
const (
	Beginning  = Phase(api.Phase_PHASE_BEGINNING)
	Open       = Phase(api.Phase_PHASE_OPEN)
	Prepared   = Phase(api.Phase_PHASE_PREPARED)
	Committing = Phase(api.Phase_PHASE_COMMITTING)
	Aborting   = Phase(api.Phase_PHASE_ABORTING)
	Committed  = Phase(api.Phase_PHASE_COMMITTED)
	Aborted    = Phase(api.Phase_PHASE_ABORTED)
	Lost       = Phase(api.Phase_PHASE_LOST)
)

func (p Phase) String() string {
	return strings.ToLower(strings.TrimPrefix(api.Phase(p).String(), "PHASE_"))
}

// Finished reports whether the transaction is committed, aborted or lost.
func (p Phase) Finished() bool { return p >= Committed }

// Checkpoint replaces a writer's checkpoint, such as its source offsets, as a transaction commits.
// If the writer's is not Expected by then, the transaction fails with [ErrConflict]. So of two
// copies of a service that write the same input, only one commits it.
type Checkpoint struct {
	// Expected is what [Client.Checkpoint] returned, which is empty for a new writer.
	Expected []byte
	// Next is not empty, and at most 64 KiB.
	Next []byte
}

func (c *Checkpoint) onWire() *api.CheckpointSwap {
	if c == nil {
		return nil
	}
	return &api.CheckpointSwap{Expected: c.Expected, Next: c.Next}
}

// Transaction describes a write that Tideline began. Its slices are shared, and must not be changed.
type Transaction struct {
	Table string
	// Time is its instant's, and names it in every call.
	Time      string
	Phase     Phase
	RequestID string
	Writer    string
	Owner     string
	Began     time.Time
	TTL       time.Duration
	// Tasks is how many reports complete it, or zero if it waits to be committed.
	Tasks int
	// Reported holds the tasks that have reported, in order.
	Reported []int
	// Checkpoint is the one that it began with, if any, and so tells its tasks which input is theirs.
	Checkpoint *Checkpoint
	// Staging is the folder in which its tasks write their data files, under their final names.
	Staging string
	// FileIDPrefix is how the ID of each of those files must start: the first two groups of a UUID.
	FileIDPrefix string
}

// Awaits reports whether the transaction still needs a task's report.
func (t Transaction) Awaits(task int) bool {
	_, reported := slices.BinarySearch(t.Reported, task)
	return t.Phase <= Open && 0 <= task && task < t.Tasks && !reported
}

func transactionOf(t *api.Transaction) Transaction {
	converted := Transaction{
		Table: t.GetTable(), Time: t.GetTime(), Phase: Phase(t.GetPhase()),
		RequestID: t.GetRequestId(), Writer: t.GetWriter(), Owner: t.GetOwner(),
		Began: t.GetBeganAt().AsTime(), TTL: t.GetTtl().AsDuration(), Tasks: int(t.GetTasks()),
		Staging: t.GetStaging(), FileIDPrefix: t.GetFileIdPrefix(),
	}
	for _, task := range t.GetReported() {
		converted.Reported = append(converted.Reported, int(task))
	}
	if swap := t.GetCheckpoint(); swap != nil {
		converted.Checkpoint = &Checkpoint{Expected: swap.GetExpected(), Next: swap.GetNext()}
	}
	return converted
}

// Transactions returns Tideline's own transactions that are unfinished, or whose instant is still pending, by time.
func (s *Snapshot) Transactions() []Transaction { return slices.Clone(s.transactions) }

// Transaction returns one of [Snapshot.Transactions]. A pending instant without one is another writer's.
func (s *Snapshot) Transaction(instantTime string) (Transaction, bool) {
	if at, ok := s.findTransaction(instantTime); ok {
		return s.transactions[at], true
	}
	return Transaction{}, false
}

func (s *Snapshot) findTransaction(instantTime string) (int, bool) {
	return slices.BinarySearchFunc(s.transactions, instantTime, func(t Transaction, instantTime string) int {
		return cmp.Compare(t.Time, instantTime)
	})
}

// transactionsAfter applies a change, which may be nil. The timeline is that revision's already.
func (s *Snapshot) transactionsAfter(change *api.TransactionChange) []Transaction {
	next := slices.Clone(s.transactions)
	if at, ok := s.findTransaction(change.GetTime()); change.GetBegun() != nil {
		next = slices.Insert(next, at, transactionOf(change.GetBegun()))
	} else if ok {
		t, task := &next[at], int(change.GetReported())
		if t.Phase = Phase(change.GetPhase()); t.Phase.Finished() {
			t.Checkpoint = nil
		}
		if before, again := slices.BinarySearch(t.Reported, task); change.Reported != nil && !again {
			t.Reported = slices.Concat(t.Reported[:before], []int{task}, t.Reported[before:])
		}
	}
	return slices.DeleteFunc(next, func(t Transaction) bool {
		instant, listed := s.Find(t.Time)
		return t.Phase.Finished() && (!listed || !instant.Pending())
	})
}

type transactionKey struct{}

func (s *Snapshot) withTransaction(ctx context.Context, instant timeline.Instant) context.Context {
	t, _ := s.Transaction(instant.Time)
	return context.WithValue(ctx, transactionKey{}, t)
}

// TransactionOf returns the transaction of the instant that a [Handler] was called for, as it was
// when the view first saw that instant. It reports false if another writer began it.
func TransactionOf(handler context.Context) (Transaction, bool) {
	t, _ := handler.Value(transactionKey{}).(Transaction)
	return t, t.Time != ""
}
