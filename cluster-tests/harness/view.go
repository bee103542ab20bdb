package harness

import (
	"context"
	"testing"

	"github.com/tideline/tideline/executor"
)

// View is a client's view of a table whose writer the test holds.
type View struct {
	*executor.View
	t     testing.TB
	table *Table
}

// Follow opens a view, which lasts as long as its client.
func Follow(t testing.TB, client *executor.Client, table *Table) View {
	t.Helper()
	view, err := client.View(context.Background(), table.Name)
	Must(t, err)
	return View{View: view, t: t, table: table}
}

// CatchUp waits until the view shows all that the writer has written.
func (v View) CatchUp() *executor.Snapshot {
	v.t.Helper()
	return v.Until("it equals the table", func(s *executor.Snapshot) bool { return v.table.Matches(s.Instants()) == nil })
}

// Until waits for a snapshot for which a condition holds.
func (v View) Until(what string, condition func(*executor.Snapshot) bool) *executor.Snapshot {
	v.t.Helper()
	snapshot, err := v.WaitFor(Context(v.t), condition)
	if err != nil {
		v.t.Fatalf("waited on the view until %s: %v\n%+v\n%v", what, err, v.Snapshot().Stamp, v.table.Matches(v.Snapshot().Instants()))
	}
	return snapshot
}
