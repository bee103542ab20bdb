package checkers

import (
	"fmt"
	"slices"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/timeline"
)

// fate is how far a transaction has come. Readers see it pending from open until committed or gone.
type fate string

const (
	unborn    fate = ""
	open      fate = "open"
	decided   fate = "decided"
	committed fate = "committed"
	doomed    fate = "doomed"
	gone      fate = "gone"
)

// drift is what the leader does unasked: it ends a lease, and publishes what is decided.
// So an abort whose outcome is unknown needs no place in the history.
func (f fate) drift() []fate {
	switch f {
	case open:
		return []fate{open, doomed, gone}
	case doomed:
		return []fate{doomed, gone}
	case decided:
		return []fate{decided, committed}
	default:
		return []fate{f}
	}
}

// checkTransactions takes each transaction as an object, which every strong read of its table looks at.
func checkTransactions(h *history.History, v *verdict) {
	objects := map[string][]call[fate]{}
	for name, steps := range groupBy(h.Steps.All(), func(s history.Step) string { return s.Table + " at " + s.Time }) {
		for _, step := range steps {
			objects[name] = append(objects[name], callsOf(step)...)
		}
		for _, read := range h.Reads.Where(func(r history.Read) bool { return r.Table == steps[0].Table && r.Level != executor.Local }) {
			objects[name] = append(objects[name], lookAt(steps[0].Time, read))
		}
	}
	linearize(v, objects, fate.drift)
}

func callsOf(step history.Step) []call[fate] {
	c := call[fate]{Span: step.Span, client: step.Client, says: fmt.Sprintf("%s: %s", step.Verb, step.Outcome)}
	advance := func(before, after fate) func(fate) []fate {
		return func(f fate) []fate {
			if f == before {
				return []fate{after}
			}
			return []fate{f}
		}
	}
	switch {
	case step.Verb == history.Begin:
		c.next = advance(unborn, open)
	case step.Verb == history.Commit && step.Outcome == history.OK:
		// Two things happen within the call, and an abort can come too late between them.
		decision := c
		decision.says, decision.next, c.next = "commit: decided", advance(open, decided), from(committed)
		return []call[fate]{decision, c}
	case step.Verb == history.Commit && step.Outcome == history.Unknown:
		c.Return, c.next = history.Never, advance(open, decided)
	case step.Verb == history.Commit:
		c.next = from(doomed, gone)
	case step.Outcome == history.OK:
		c.next = from(gone)
	case step.Outcome == history.TooLate:
		c.next = from(decided, committed)
	default:
		return nil
	}
	return []call[fate]{c}
}

func lookAt(instantTime string, read history.Read) call[fate] {
	c := call[fate]{Span: read.Span, client: read.Client + "@" + read.Replica}
	switch stateOf(read.Instants, timeline.ID{Time: instantTime, Action: timeline.Commit}) {
	case absent:
		c.says, c.next = "absent", from(unborn, gone)
	case timeline.Completed:
		c.says, c.next = "completed", from(committed)
	default:
		c.says, c.next = "pending", from(open, decided, doomed)
	}
	return c
}

// checkCheckpoints takes each table's checkpoint as a register, which a commit compares and sets.
func checkCheckpoints(h *history.History, v *verdict) {
	objects := map[string][]call[string]{}
	for _, swap := range h.Swaps.All() {
		c := call[string]{Span: swap.Span, client: swap.Client, says: fmt.Sprintf("%s %q %q: %s", swap.Verb, swap.Value, swap.Next, swap.Outcome)}
		switch {
		case swap.Verb == history.Look:
			c.next = from(swap.Value)
		case swap.Outcome == history.OK:
			c.next = func(value string) []string { return onlyIf(value == swap.Value, swap.Next) }
		case swap.Outcome == history.Conflict:
			c.next = func(value string) []string { return onlyIf(value != swap.Value, value) }
		case swap.Outcome == history.Unknown:
			c.Return, c.next = history.Never, func(value string) []string { return append(onlyIf(value == swap.Value, swap.Next), value) }
		default:
			continue
		}
		objects[swap.Table] = append(objects[swap.Table], c)
	}
	linearize(v, objects, nil)
}

func checkPublished(h *history.History, v *verdict) {
	for _, step := range h.Steps.Where(func(s history.Step) bool { return s.Unpublished }) {
		v.failf("the commit of %s at %s was acknowledged at %v, before the metastore had it", step.Table, step.Time, step.Return)
	}
}

// checkTimes wants instant and completion times to follow real time, and a repeat to keep its own.
func checkTimes(h *history.History, v *verdict) {
	steps := h.Steps.Where(func(s history.Step) bool { return s.Outcome == history.OK })
	issued := func(s history.Step) string {
		if s.Verb == history.Begin {
			return s.Time
		}
		return s.CompletionTime
	}
	var firsts []history.Step
	for _, step := range slices.DeleteFunc(steps, func(s history.Step) bool { return issued(s) == "" }) {
		same := func(s history.Step) bool { return s.Table == step.Table && s.Time == step.Time && s.Verb == step.Verb }
		if at := slices.IndexFunc(firsts, same); at < 0 {
			for _, try := range h.Steps.Where(same) {
				if try.Outcome == history.OK || try.Outcome == history.Unknown {
					step.Call = min(step.Call, try.Call) // any of these may have been the one that got the time
				}
			}
			firsts = append(firsts, step)
		} else if issued(firsts[at]) != issued(step) {
			v.failf("%s at %s completed at both %s and %s", step.Table, step.Time, issued(firsts[at]), issued(step))
		}
	}
	for _, earlier := range firsts {
		for _, later := range firsts {
			if earlier.Table == later.Table && earlier.Return < later.Call && issued(earlier) >= issued(later) {
				v.failf("%s issued the time %s after %s", later.Table, issued(later), issued(earlier))
			}
		}
	}
}
