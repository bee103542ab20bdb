package timeline

import (
	"iter"
	"slices"
)

// Change turns one [Timeline] into another. Both lists are in requested order.
type Change struct {
	// Upserted holds the instants that are new or differ, and may be in an earlier state than before.
	Upserted []Instant `cbor:"1,keyasint,omitempty"`
	// Removed holds the instants that were rolled back or archived, as they last were.
	Removed []Instant `cbor:"2,keyasint,omitempty"`
}

// Len counts the instants that the change names.
func (c Change) Len() int { return len(c.Upserted) + len(c.Removed) }

// ChangeTo returns the change that [Timeline.Apply] turns t into next with.
func (t Timeline) ChangeTo(next Timeline) Change {
	return changeBetween(t.All(), next.All())
}

// Apply returns the timeline after a change.
func (t Timeline) Apply(c Change) Timeline {
	if c.Len() == 0 {
		return t
	}
	next := make([]Instant, 0, len(t.instants)+len(c.Upserted))
	copied := 0
	for upserted, removed := range merge(slices.Values(c.Upserted), slices.Values(c.Removed), byID) {
		named := removed
		if upserted != nil {
			named = upserted
		}
		at, existed := t.search(named.ID())
		next, copied = append(next, t.instants[copied:at]...), at
		if existed {
			copied++
		}
		if upserted != nil {
			next = append(next, *upserted)
		}
	}
	return newTimeline(append(next, t.instants[copied:]...))
}

func changeBetween(old, updated iter.Seq[Instant]) Change {
	var change Change
	for before, after := range merge(old, updated, byID) {
		if after == nil {
			change.Removed = append(change.Removed, *before)
		} else if before == nil || *before != *after {
			change.Upserted = append(change.Upserted, *after)
		}
	}
	return change
}

func byID(a, b Instant) int { return a.ID().Compare(b.ID()) }
