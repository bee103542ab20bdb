// Package writing_test adds real rows through real processes, and reads them back with other eyes.
package writing_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/metasync/store/local"
	"github.com/tideline/tideline/timeline"
)

type trip struct {
	ID   int64  `parquet:"id"`
	City string `parquet:"city"`
}

var cities = []string{"Oslo", "../../etc", "東京"}

// trips returns the rows numbered from first.
func trips(first, count int64) []trip {
	var rows []trip
	for id := first; id < first+count; id++ {
		rows = append(rows, trip{id, cities[id%int64(len(cities))]})
	}
	return rows
}

func parquetFile[T any](t testing.TB, rows []T, options ...parquet.WriterOption) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "rows.parquet")
	harness.Must(t, parquet.WriteFile(name, rows, options...))
	return name
}

// createTrips makes a table of trips in the lake with the command line, and returns its folder.
func createTrips(t testing.TB, c *harness.Cluster, name string, flags ...string) string {
	t.Helper()
	folder := filepath.Join(c.Lake, name)
	c.Command(append([]string{"table", "create", name, folder, "--like", parquetFile(t, trips(0, 1))}, flags...)...).Succeeds()
	return folder
}

// instantJSON is what the commands print.
type instantJSON struct {
	Time, Action, State string
	CompletionTime      string `json:"completion_time"`
	Rows                int
	Repeat              bool
}

func instantOf(command *harness.Command) (instant instantJSON) {
	command.With("TIDELINE_OUTPUT=json").Decode(&instant)
	return instant
}

// filesIn reads every file below a folder, by its path there.
func filesIn(t testing.TB, storage store.Reader, folder store.Location) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	var walk func(ctx context.Context, path string) error
	walk = func(ctx context.Context, path string) error {
		err := storage.List(ctx, folder.Join(path), func(entry store.Entry) error {
			name := filepath.Join(path, entry.Name)
			if entry.Folder {
				return walk(ctx, name)
			}
			contents, err := storage.Open(ctx, folder.Join(name))
			if errors.Is(err, store.ErrNotFound) {
				return nil // the leader has just cleared it away
			} else if err != nil {
				return err
			}
			defer contents.Close()
			files[name], err = io.ReadAll(contents)
			return err
		})
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		return err
	}
	harness.Must(t, walk(t.Context(), ""))
	return files
}

// storedTrips reads every data file of a table, committed or not: whatever lies there,
// Hudi shows once archival has passed it. Each must also belong to a completed commit.
func storedTrips(t testing.TB, storage store.Reader, table store.Location) (rows []trip) {
	t.Helper()
	files := filesIn(t, storage, table)
	names := slices.Collect(maps.Keys(files))
	for name, contents := range files {
		if strings.HasPrefix(name, timeline.MetaFolder+"/") || filepath.Ext(name) != ".parquet" {
			continue
		}
		instantTime := strings.TrimSuffix(name[strings.LastIndex(name, "_")+1:], ".parquet")
		if !slices.ContainsFunc(names, func(other string) bool {
			return strings.HasPrefix(filepath.Base(other), instantTime) && filepath.Ext(other) == ".commit"
		}) {
			t.Errorf("%s belongs to no completed commit", name)
		}
		read, err := parquet.Read[trip](bytes.NewReader(contents), int64(len(contents)))
		harness.Must(t, err)
		rows = append(rows, read...)
	}
	return rows
}

func localTrips(t testing.TB, folder string) []trip {
	t.Helper()
	return storedTrips(t, local.Driver{}, local.Location(folder))
}

// expectTrips checks that each wanted row is there exactly once, and no other.
func expectTrips(t testing.TB, got, want []trip) {
	t.Helper()
	surplus := map[trip]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range want {
		surplus[row]--
	}
	if maps.DeleteFunc(surplus, func(_ trip, count int) bool { return count == 0 }); len(surplus) > 0 {
		t.Errorf("got %d rows, want %d; these are there too often or too seldom: %.500s", len(got), len(want), fmt.Sprint(surplus))
	}
}

// unchanged returns a check that a folder's files are still the ones that it has now.
func unchanged(t testing.TB, folder string) func() {
	t.Helper()
	fingerprint := func() map[string][sha256.Size]byte {
		sums := map[string][sha256.Size]byte{}
		for name, contents := range filesIn(t, local.Driver{}, local.Location(folder)) {
			sums[name] = sha256.Sum256(contents)
		}
		return sums
	}
	before := fingerprint()
	return func() {
		t.Helper()
		if after := fingerprint(); !maps.Equal(before, after) {
			t.Errorf("%s was changed: it had %v, and has %v", folder, slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)))
		}
	}
}

func writeFile(t testing.TB, name string, contents []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	harness.Must(t, os.WriteFile(path, contents, 0o600))
	return path
}
