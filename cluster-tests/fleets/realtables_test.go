package fleets_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/timeline"
)

func TestThingsThatRealTablesDo(t *testing.T) {
	t.Parallel()
	l := startLake(t, 3)
	client := l.Client(l.follower())
	for _, story := range []struct {
		name string
		tell func(*testing.T, lake, *executor.Client)
	}{
		{"30,000 archive files", manyArchiveFiles},
		{"properties empty or missing for a moment", propertiesGoneForAMoment},
		{"an instant hours in the future", instantInTheFuture},
		{"completions out of order", completionsOutOfOrder},
		{"dropped and made again", droppedAndMadeAgain},
		{"upgraded while watched", upgradedWhileWatched},
		{"files come and go between pages", filesChangeBetweenPages},
	} {
		t.Run(story.name, func(t *testing.T) {
			l.t = t
			story.tell(t, l, client)
		})
	}
}

// expectKept checks that a fresh read fails, and that the cluster still has the instants.
func expectKept(t *testing.T, client *executor.Client, table string, says string, want []timeline.Instant) {
	t.Helper()
	if _, err := client.Timeline(harness.Context(t), table, executor.Fresh); err == nil || !strings.Contains(err.Error(), says) {
		t.Fatalf("a fresh read gave %v, want it to say %q", err, says)
	}
	kept, err := client.Timeline(harness.Context(t), table, executor.Linearizable)
	harness.Must(t, err)
	harness.Must(t, harness.SameInstants(kept.Instants(), want))
}

func manyArchiveFiles(t *testing.T, l lake, client *executor.Client) {
	old := l.LocalTable("old", 6)
	old.Commit()
	// Hudi's first releases kept the archive in .hoodie itself.
	properties := old.Location.Join(timeline.PropertiesFile).Path
	for i := range 30_000 {
		harness.Must(t, os.Link(properties, old.Location.Join(fmt.Sprintf(".hoodie/.commits_.archive.%d_1-0-1", i)).Path))
	}
	view := harness.Follow(t, client, l.Add(old))
	old.Commit()
	view.CatchUp()
}

func propertiesGoneForAMoment(t *testing.T, l lake, client *executor.Client) {
	table := l.table("rewritten", 8)
	table.Commit()
	view := harness.Follow(t, client, l.Add(table))
	table.Put(timeline.PropertiesFile, "")
	expectKept(t, client, table.Name, "hoodie.properties is incomplete", table.Instants())
	table.Delete(timeline.PropertiesFile)
	expectKept(t, client, table.Name, "has no .hoodie/hoodie.properties", table.Instants())

	table.Put(timeline.PropertiesFile, harness.Properties(table.Name, 8))
	table.Commit()
	view.CatchUp()
}

func instantInTheFuture(t *testing.T, l lake, client *executor.Client) {
	table := l.table("skewed", 6)
	future := timeline.Instant{Time: timeline.FormatTime(time.Now().Add(9 * time.Hour)), Action: timeline.Commit}
	table.Complete(table.Start(future))
	view := harness.Follow(t, client, l.Add(table))
	table.Commit()
	view.CatchUp()
}

func completionsOutOfOrder(t *testing.T, l lake, client *executor.Client) {
	table := l.table("racing", 8)
	first, second := table.Begin(), table.Begin()
	table.Complete(second)
	view := harness.Follow(t, client, l.Add(table))
	before := view.CatchUp()

	first = table.Complete(first)
	harness.Must(t, harness.SameInstants(view.CatchUp().CompletedSince(before.Timeline), []timeline.Instant{first}))
}

func droppedAndMadeAgain(t *testing.T, l lake, client *executor.Client) {
	table := l.table("reborn", 8)
	table.Commit()
	table.Commit()
	view := harness.Follow(t, client, l.Add(table))
	harness.Must(t, l.s3.Store.DeleteFolder(t.Context(), table.Location))
	expectKept(t, client, table.Name, "not a Hudi table", table.Instants())

	again := l.table("reborn", 6)
	again.Begin()
	view.Until("it shows the new table", func(s *executor.Snapshot) bool { return again.Matches(s.Instants()) == nil })
}

func upgradedWhileWatched(t *testing.T, l lake, client *executor.Client) {
	table := l.table("upgraded", 6)
	table.Commit()
	table.Commit()
	view := harness.Follow(t, client, l.Add(table))
	before := table.Instants()
	finish := table.Upgrade()
	expectKept(t, client, table.Name, "upgrade", before)

	finish()
	view.Until("it shows the new layout", func(s *executor.Snapshot) bool {
		if s.Len() != 2 {
			t.Errorf("the view showed %v", s.Instants())
		}
		return table.Matches(s.Instants()) == nil
	})
}

func filesChangeBetweenPages(t *testing.T, l lake, client *executor.Client) {
	table := l.table("paged", 8)
	pad(table, 998) // the first page ends between the oldest commit's inflight and completed files
	oldest := table.Commit()
	table.Commit()
	l.Add(table)
	_, err := client.SetPaused(t.Context(), table.Name, true)
	harness.Must(t, err)

	reached, resume := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(reached) })
	l.s3.Intercept(only(isLaterPage, func(_ http.ResponseWriter, r *http.Request) bool {
		hold()
		select {
		case <-resume:
		case <-r.Context().Done():
		}
		return false
	}))
	read := make(chan []timeline.Instant, 1)
	go func() {
		defer close(read)
		if got, err := client.Timeline(t.Context(), table.Name, executor.Fresh); err == nil {
			read <- slices.Collect(got.All())
		}
	}()
	harness.Receive(t, "the second page", reached)
	table.Archive(oldest)
	table.Begin()
	close(resume)
	harness.Must(t, table.Matches(harness.Receive(t, "the fresh read", read)))
}
