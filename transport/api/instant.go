package api

import "github.com/tideline/tideline/timeline"

// FromInstant converts an instant for the wire.
func FromInstant(i timeline.Instant) *Instant {
	return &Instant{Time: i.Time, Action: string(i.Action), State: State(i.State), CompletionTime: i.CompletionTime, ModTime: i.ModTime}
}

// FromInstants converts instants for the wire.
func FromInstants(instants []timeline.Instant) []*Instant {
	converted := make([]*Instant, len(instants))
	for n, instant := range instants {
		converted[n] = FromInstant(instant)
	}
	return converted
}

// Value reverses [FromInstant].
func (i *Instant) Value() timeline.Instant {
	return timeline.Instant{
		Time:           i.GetTime(),
		Action:         timeline.Action(i.GetAction()),
		State:          timeline.Phase(i.GetState()),
		CompletionTime: i.GetCompletionTime(),
		ModTime:        i.GetModTime(),
	}
}

// Values reverses [FromInstants].
func Values(instants []*Instant) []timeline.Instant {
	values := make([]timeline.Instant, len(instants))
	for n, instant := range instants {
		values[n] = instant.Value()
	}
	return values
}

// Value returns what the change does to a timeline.
func (c *Change) Value() timeline.Change {
	return timeline.Change{Upserted: Values(c.GetUpserted()), Removed: Values(c.GetRemoved())}
}
