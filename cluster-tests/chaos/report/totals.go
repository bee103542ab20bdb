// Package report says what a chaos run did, and keeps the evidence if it failed.
package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
)

// Totals adds up rounds, of any number of clusters at once.
type Totals struct {
	mu                       sync.Mutex
	rounds, violations       int
	leaderKills, otherFaults int
	byFault, successes       map[string]int
	unknown, excused         int
	recoveries               []time.Duration
}

// NewTotals starts at zero.
func NewTotals() *Totals { return &Totals{byFault: map[string]int{}, successes: map[string]int{}} }

// Add counts a round.
func (t *Totals) Add(h *history.History, successes map[string]int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rounds++
	for _, fault := range h.Faults.All() {
		if t.byFault[fault.Name]++; fault.KilledLeader {
			t.leaderKills++
		} else {
			t.otherFaults++
		}
		if fault.Election != nil {
			t.excused++
		}
		if fault.Recovery != history.Never {
			t.recoveries = append(t.recoveries, fault.Recovery)
		}
	}
	for kind, count := range successes {
		t.successes[kind] += count
	}
	t.unknown += len(h.Steps.Where(func(s history.Step) bool { return s.Outcome == history.Unknown }))
}

// Violated counts violations.
func (t *Totals) Violated(count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.violations += count
}

// Brief is for a line of progress.
func (t *Totals) Brief() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return fmt.Sprintf("%d leader kills, %d other faults, %d commits", t.leaderKills, t.otherFaults, t.successes["commits"])
}

// Faults counts the faults by name.
func (t *Totals) Faults() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return counts(t.byFault)
}

func (t *Totals) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var median, slowest time.Duration
	if slices.Sort(t.recoveries); len(t.recoveries) > 0 {
		median, slowest = t.recoveries[len(t.recoveries)/2], slices.Max(t.recoveries)
	}
	return fmt.Sprintf("%d leader kills, %d other faults, %d violations; %d rounds with %s, %d unknown outcomes; "+
		"writes resumed %v after healing (median), at most %v; %d elections under harmless faults while the machine stalled",
		t.leaderKills, t.otherFaults, t.violations, t.rounds, counts(t.successes), t.unknown,
		median.Round(time.Millisecond), slowest.Round(time.Millisecond), t.excused)
}

func counts(byName map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprint(byName[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
