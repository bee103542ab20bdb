package txn

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tideline/tideline/fsm"
	"github.com/tideline/tideline/node/internal/await"
	"github.com/tideline/tideline/timeline"
)

// A table is swept soon after a transaction ends, and then ever more rarely.
const (
	sweepSoon   = 10 * time.Second
	sweepRarely = 6 * time.Hour
)

// sweeper removes what late tasks, failed attempts and deposed leaders leave under .hoodie.
// None of that is visible to readers, so it is in no hurry.
type sweeper struct {
	*Manager

	planning sync.Mutex
	plans    map[string]sweepPlan // by table
}

type sweepPlan struct {
	due      time.Time
	interval time.Duration
}

func newSweeper(m *Manager) *sweeper { return &sweeper{Manager: m, plans: map[string]sweepPlan{}} }

// schedule has a table swept after delay at the latest.
func (s *sweeper) schedule(table string, delay time.Duration) {
	s.planning.Lock()
	defer s.planning.Unlock()
	due := time.Now().Add(delay)
	if plan, ok := s.plans[table]; ok && plan.due.Before(due) {
		due = plan.due
	}
	s.plans[table] = sweepPlan{due: due, interval: sweepSoon}
}

func (s *sweeper) run() {
	for await.Sleep(s.term, time.Second) {
		for _, table := range s.takeDue() {
			if err := s.sweep(table); err != nil && s.term.Err() == nil {
				s.Logger.Warn("cannot sweep up staged files", "table", table.Name, "error", err)
			}
		}
	}
}

func (s *sweeper) takeDue() (due []*fsm.Table) {
	s.planning.Lock()
	defer s.planning.Unlock()
	now := time.Now()
	for name, plan := range s.plans {
		if plan.due.After(now) {
			continue
		}
		table, err := s.Cluster.State().WritableTable(name)
		if err != nil {
			delete(s.plans, name)
			continue
		}
		s.plans[name] = sweepPlan{due: now.Add(plan.interval), interval: min(4*plan.interval, sweepRarely)}
		due = append(due, table)
	}
	return due
}

// sweep needs neither the lock nor a quorum. It touches only times that the table has used up
// and that no unfinished transaction has, and that stays true however old this replica's state is.
func (s *sweeper) sweep(planned *fsm.Table) error {
	state := s.Cluster.State()
	table, ok := state.Table(planned.Name)
	if !ok || table.Added != planned.Added {
		return nil
	}
	files := s.files(table)
	staged, marked, err := files.Traces(s.term)
	if err != nil {
		return err
	}
	for _, instantTime := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(staged, marked)))) {
		t, unknown := state.Transaction(table, instantTime)
		if unknown == nil && t.Phase.Finished() {
			err = errors.Join(err, files.Clear(s.term, instantTime))
		} else if unknown != nil && instantTime <= table.Issued && slices.Contains(staged, instantTime) && !pending(table, instantTime) {
			err = errors.Join(err, files.ClearStaged(s.term, instantTime))
		}
	}
	return err
}

func pending(table *fsm.Table, instantTime string) bool {
	return slices.ContainsFunc(slices.Collect(table.State.InstantsAt(instantTime)), timeline.Instant.Pending)
}
