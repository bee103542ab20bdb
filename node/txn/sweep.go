package txn

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tideline/tideline/fsm"
	"github.com/tideline/tideline/metasync/publish"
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

// sweep needs neither the lock nor a quorum for a time that the table has used up and that no
// unfinished transaction has, since that stays true however old this replica's state is.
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
		switch {
		case unknown == nil && t.Phase.Finished():
			err = errors.Join(err, files.Clear(s.term, instantTime))
		case unknown == nil, !slices.Contains(staged, instantTime), pending(table, instantTime):
			// It is in use, or a stock writer's.
		case instantTime <= table.Issued:
			err = errors.Join(err, files.ClearStaged(s.term, instantTime))
		default:
			err = errors.Join(err, s.sweepUndecided(table, instantTime))
		}
	}
	return err
}

// sweepUndecided removes the failed attempts to begin at a time that may yet be issued. The turn
// waits out this term's attempt, and a quorum shows that none of those listed is a later term's.
func (s *sweeper) sweepUndecided(table *fsm.Table, instantTime string) error {
	attempts, err := s.files(table).Attempts(s.term, instantTime)
	if err != nil || len(attempts) == 0 {
		return err
	}
	return s.inTurn(table, name{table: table.Name}, func(ctx context.Context, files *publish.Table) error {
		state, err := s.Cluster.Confirm(ctx)
		if err != nil {
			return err
		}
		if latest, ok := state.Table(table.Name); !ok || latest.Added != table.Added || instantTime <= latest.Issued {
			return nil // the next sweep judges it
		}
		for _, attempt := range attempts {
			err = errors.Join(err, files.Unstage(ctx, instantTime, attempt))
		}
		return err
	})
}

func pending(table *fsm.Table, instantTime string) bool {
	return slices.ContainsFunc(slices.Collect(table.State.InstantsAt(instantTime)), timeline.Instant.Pending)
}
