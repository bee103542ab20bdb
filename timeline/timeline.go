package timeline

import (
	"iter"
	"slices"
)

// Timeline is a table's instants in requested order. The zero value is empty.
// Methods that return a slice return the caller's own copy.
type Timeline struct {
	instants []Instant
	pending  []Instant // kept apart because executors ask for these all the time
}

// New returns the timeline of these instants, which must have distinct IDs.
func New(instants []Instant) Timeline {
	return newTimeline(slices.SortedFunc(slices.Values(instants), ByRequest))
}

func newTimeline(sorted []Instant) Timeline {
	t := Timeline{instants: sorted}
	t.pending = t.filter(Instant.Pending)
	return t
}

// Len counts the instants.
func (t Timeline) Len() int { return len(t.instants) }

// All yields every instant, without copying the timeline.
func (t Timeline) All() iter.Seq[Instant] { return slices.Values(t.instants) }

// Instants returns every instant.
func (t Timeline) Instants() []Instant { return slices.Clone(t.instants) }

// Pending returns the requested and inflight instants.
func (t Timeline) Pending() []Instant { return slices.Clone(t.pending) }

// Completed returns the completed instants, in requested order.
func (t Timeline) Completed() []Instant {
	return t.filter(func(i Instant) bool { return !i.Pending() })
}

// CompletedSince returns the instants that are completed now and were not in an earlier timeline
// of the same table, in completion order. Unlike any time, an earlier timeline is a safe cursor.
func (t Timeline) CompletedSince(earlier Timeline) []Instant {
	completed := t.filter(func(i Instant) bool {
		before, existed := earlier.Get(i.ID())
		return !i.Pending() && (!existed || before.Pending())
	})
	slices.SortFunc(completed, ByCompletion)
	return completed
}

// CompletedAfter returns the instants whose [Instant.CompletedAt] is later than completionTime,
// in completion order. A slow writer can still add one with an earlier time, so to follow a
// table use [Timeline.CompletedSince].
func (t Timeline) CompletedAfter(completionTime string) []Instant {
	completed := t.filter(func(i Instant) bool { return i.CompletedAt() > completionTime })
	slices.SortFunc(completed, ByCompletion)
	return completed
}

// Latest returns the last instant in requested order, in whatever state.
func (t Timeline) Latest() (Instant, bool) {
	if len(t.instants) == 0 {
		return Instant{}, false
	}
	return t.instants[len(t.instants)-1], true
}

// LatestCompleted returns the last completed instant in requested order.
func (t Timeline) LatestCompleted() (Instant, bool) {
	for _, instant := range slices.Backward(t.instants) {
		if !instant.Pending() {
			return instant, true
		}
	}
	return Instant{}, false
}

// Get returns the instant with that identity.
func (t Timeline) Get(id ID) (Instant, bool) {
	if at, ok := t.search(id); ok {
		return t.instants[at], true
	}
	return Instant{}, false
}

// Find returns the instant that was requested at that time: the commit, if it has a savepoint too.
func (t Timeline) Find(instantTime string) (Instant, bool) {
	if at, _ := t.search(ID{Time: instantTime}); at < len(t.instants) && t.instants[at].Time == instantTime {
		return t.instants[at], true
	}
	return Instant{}, false
}

func (t Timeline) search(id ID) (int, bool) {
	return slices.BinarySearchFunc(t.instants, id, func(i Instant, id ID) int { return i.ID().Compare(id) })
}

func (t Timeline) filter(keep func(Instant) bool) []Instant {
	var kept []Instant
	for _, instant := range t.instants {
		if keep(instant) {
			kept = append(kept, instant)
		}
	}
	return kept
}
