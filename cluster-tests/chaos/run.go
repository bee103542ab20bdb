// Package chaos puts real clusters through faults while clients use them, and checks what those
// were told and the tables that are left. docs/testing.md describes it.
//
// A run is a series of rounds. In each, [workloads] write a [history] while [faults] break the
// [rig]. Then the cluster settles, [checkers] judge the history, and [report] says what came of it.
package chaos

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tideline/tideline/cluster-tests/chaos/checkers"
	"github.com/tideline/tideline/cluster-tests/chaos/faults"
	"github.com/tideline/tideline/cluster-tests/chaos/report"
	"github.com/tideline/tideline/cluster-tests/chaos/rig"
	"github.com/tideline/tideline/cluster-tests/chaos/workloads"
	"github.com/tideline/tideline/cluster-tests/harness"
)

// settlePatience covers the third sweep after a transaction, which comes a minute after its end.
const settlePatience = 2 * harness.Patience

// Scenario describes one cluster's run.
type Scenario struct {
	rig.Plan
	Workloads []workloads.Workload
	Faults    []faults.Fault
	Mixed     bool
	// Seed and Stream choose the schedule. Clusters that share a seed take different streams.
	Seed, Stream uint64
	// Command runs the scenario again.
	Command string
}

// Run is a scenario under way. Only its test's goroutine may use it.
type Run struct {
	*rig.Rig
	scenario Scenario
	schedule *faults.Schedule
	mirrored []*workloads.Mirrored
	totals   *report.Totals
	rounds   int
	evidence report.Evidence
}

// Start starts a cluster. If the test fails, the evidence is saved under build/chaos.
func Start(t *testing.T, s Scenario, totals *report.Totals) *Run {
	t.Helper()
	run := &Run{
		scenario: s, totals: totals, schedule: faults.NewSchedule(s.Seed, s.Stream, s.Faults, s.Mixed),
		evidence: report.Evidence{Seed: s.Seed, Command: s.Command},
	}
	t.Cleanup(func() { // first, so that it runs after the harness has looked for crashes and races
		if t.Failed() && run.Rig != nil {
			run.saveEvidence(t)
		}
	})
	run.Rig = rig.Start(t, s.Plan)
	run.mirrored = workloads.Mirror(run.Rig)
	return run
}

// Round strikes blows for as long as more says so, lets the cluster settle, and returns what the checkers find.
func (r *Run) Round(more func(blows int) bool, checks ...checkers.Checker) []checkers.Violation {
	r.T.Helper()
	r.rounds++
	round := workloads.Start(r.Rig, r.mirrored, r.scenario.Seed, r.rounds, r.scenario.Workloads)
	defer round.Close()
	h := round.History
	r.evidence.History = h
	defer func() { r.totals.Add(h, round.Successes()) }()

	blows := 0
	for ; more(blows); blows++ {
		r.schedule.Next().Strike(r.Rig, round, h)
	}
	// A slow machine gets the time that it needs, so only a cluster that is stuck falls short.
	violations := await(harness.Patience, func() []checkers.Violation { return checkers.Progress(blows, round.Successes()) })
	round.Finish()
	eventual := slices.DeleteFunc(slices.Clone(checks), func(c checkers.Checker) bool { return !c.Eventual })
	violations = append(violations, await(settlePatience, func() []checkers.Violation {
		if err := round.Survey(); err != nil {
			return []checkers.Violation{{Checker: checkers.Convergence.Name, Problem: err.Error()}}
		}
		return checkers.Check(h, eventual...)
	})...)
	round.Close()

	violations = append(violations, checkers.Check(h, slices.DeleteFunc(slices.Clone(checks), func(c checkers.Checker) bool { return c.Eventual })...)...)
	if len(violations) == 0 {
		round.DropTables()
	}
	return violations
}

// await returns the violations that are still there when patience runs out.
func await(patience time.Duration, check func() []checkers.Violation) []checkers.Violation {
	deadline := time.Now().Add(patience)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if violations := check(); len(violations) == 0 || time.Now().After(deadline) {
			return violations
		}
		time.Sleep(pause)
	}
}

// Require ends the test if there are violations.
func (r *Run) Require(violations []checkers.Violation) {
	r.T.Helper()
	r.evidence.Violations = violations
	for _, violation := range violations {
		r.T.Error(violation)
	}
	if len(violations) > 0 {
		r.T.FailNow()
	}
}

func (r *Run) saveEvidence(t *testing.T) {
	r.totals.Violated(max(len(r.evidence.Violations), 1)) // a crash, or a wait that ran out, is one too
	r.evidence.Logs = map[string]string{}
	for _, replica := range r.Replicas {
		r.evidence.Logs[replica.Name] = replica.Log()
	}
	name := fmt.Sprintf("%s-seed-%d-%s", strings.ReplaceAll(t.Name(), "/", "-"), r.scenario.Seed, time.Now().Format("20060102-150405"))
	folder := filepath.Join(harness.ProjectRoot(), "build", "chaos", name)
	if err := r.evidence.Save(folder); err != nil {
		t.Errorf("cannot save the evidence: %v", err)
	}
	fmt.Printf("%s failed in round %d. The evidence is in %s\nRun that schedule again with: %s\n", t.Name(), r.rounds, folder, r.scenario.Command)
}
