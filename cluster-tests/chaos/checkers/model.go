package checkers

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
)

// searchTimeout is far above the milliseconds that a search takes. One that runs out is no pass.
const searchTimeout = time.Minute

// call is one call to an object whose states are S.
type call[S comparable] struct {
	history.Span
	client string
	says   string
	// next returns the states that the call can leave, which are none if it is impossible in that one.
	next func(S) []S
}

// from is the next of a call that is possible only in some states, and changes nothing.
func from[S comparable](states ...S) func(S) []S {
	return func(state S) []S { return onlyIf(slices.Contains(states, state), state) }
}

func onlyIf[S any](possible bool, state S) []S {
	if !possible {
		return nil
	}
	return []S{state}
}

// linearize looks for an order of each object's calls that respects real time and explains every
// answer. Objects start in the zero state. drift, unless nil, gives the states that one can reach
// from a state with no call, that state included.
func linearize[S comparable](v *verdict, objects map[string][]call[S], drift func(S) []S) {
	model := (&porcupine.NondeterministicModel{
		Init: func() []any { return []any{*new(S)} },
		Step: func(state, input, _ any) (after []any) {
			before := []S{state.(S)}
			if drift != nil {
				before = drift(before[0])
			}
			for _, s := range before {
				for _, next := range input.(call[S]).next(s) {
					after = append(after, next)
				}
			}
			return after
		},
		DescribeOperation: func(input, _ any) string { return input.(call[S]).client + ": " + input.(call[S]).says },
	}).ToModel()

	for _, name := range slices.Sorted(maps.Keys(objects)) {
		result, info := porcupine.CheckOperationsVerbose(model, operations(objects[name]), searchTimeout)
		if result != porcupine.Ok {
			v.found = append(v.found, Violation{
				Checker: v.checker, Problem: fmt.Sprintf("no order explains the %d calls on %s (%s)", len(objects[name]), name, result),
				Picture: func(w io.Writer) error { return porcupine.Visualize(model, info, w) },
			})
		}
	}
}

// operations puts each call in the first lane that is free, since Porcupine draws a lane per client ID.
func operations[S comparable](calls []call[S]) (all []porcupine.Operation) {
	slices.SortFunc(calls, func(a, b call[S]) int { return cmp.Compare(a.Call, b.Call) })
	var busyUntil []time.Duration
	for _, c := range calls {
		lane := slices.IndexFunc(busyUntil, func(until time.Duration) bool { return until < c.Call })
		if lane < 0 {
			lane, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[lane] = c.Return
		all = append(all, porcupine.Operation{ClientId: lane, Input: c, Call: int64(c.Call), Return: int64(min(c.Return, history.Never/2))})
	}
	return all
}
