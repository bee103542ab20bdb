package checkers

import (
	"fmt"
	"slices"
	"time"

	"github.com/tideline/tideline/cluster-tests/chaos/history"
)

// ExcusingStall is half of the silence after which a leader is rightly replaced. A heartbeat
// needs two processes and a disk, so shorter stalls of each can add up to the whole.
const ExcusingStall = 325 * time.Millisecond

func checkElections(h *history.History, v *verdict) {
	for _, fault := range h.Faults.All() {
		if e := fault.Election; e != nil && e.Stall < ExcusingStall {
			v.failf("%s at %v (%s) took the term from %d to %d, and the machine never stalled for more than %v", fault.Name, fault.Call, fault.Victims, e.From, e.To, e.Stall)
		}
	}
}

// Progress fails a round in which too little succeeded: for each kind of call, three, and one for every ten faults.
func Progress(faults int, successes map[string]int) (violations []Violation) {
	for kind, count := range successes {
		if want := 3 + faults/10; count < want {
			violations = append(violations, Violation{Checker: "progress", Problem: fmt.Sprintf("%d %s succeeded under %d faults, want at least %d", count, kind, faults, want)})
		}
	}
	return violations
}

// MinSamples is how many [Levels] needs.
const MinSamples = 8

// Level is one resource early and late in a run.
type Level struct {
	Name        string
	Early, Late float64
	Limit       float64
}

// Levels compares the median of the samples' second quarter, when caches are warm, with that of their last.
// It allows a share more, and an amount that a collection or a pool of connections can make by itself.
func Levels(samples []history.Usage) (levels []Level, violations []Violation) {
	const mb = 1 << 20
	quarter := len(samples) / 4
	for _, resource := range []struct {
		name         string
		of           func(history.Usage) float64
		share, noise float64
	}{
		{"goroutines", func(u history.Usage) float64 { return u.Goroutines }, 0.05, 20},
		{"heap MB", func(u history.Usage) float64 { return u.Heap / mb }, 0.2, 2},
		{"resident MB", func(u history.Usage) float64 { return u.Resident / mb }, 0.2, 8},
		{"open files", func(u history.Usage) float64 { return u.OpenFiles }, 0.2, 10},
		{"disk MB", func(u history.Usage) float64 { return u.Disk / mb }, 0.2, 2},
	} {
		median := func(part []history.Usage) float64 {
			var values []float64
			for _, usage := range part {
				values = append(values, resource.of(usage))
			}
			slices.Sort(values)
			return values[len(values)/2]
		}
		level := Level{Name: resource.name, Early: median(samples[quarter : 2*quarter]), Late: median(samples[len(samples)-quarter:])}
		level.Limit = (1+resource.share)*level.Early + resource.noise
		if levels = append(levels, level); level.Late > level.Limit {
			violations = append(violations, Violation{Checker: "levels", Problem: level.String()})
		}
	}
	return levels, violations
}

func (l Level) String() string {
	return fmt.Sprintf("%s %.1f to %.1f (limit %.1f)", l.Name, l.Early, l.Late, l.Limit)
}
