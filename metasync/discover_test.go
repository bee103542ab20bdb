package metasync_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tideline/tideline/metasync"
	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/metasync/store/local"
)

func TestDiscoverNeverEntersATable(t *testing.T) {
	simulate(t, defaults, func(t *testing.T, w *world) {
		want := []store.Location{lake("db", "a", "trips"), lake("db", "users")}
		for _, table := range want {
			w.create(table, version8)
			w.create(table.Join(".hoodie", "metadata"), version8)
			w.put(table.Join("city=Oslo", "data.parquet"), "")
		}
		w.create(lake("db", ".Trash", "old"), version8)
		w.create(lake("db", "__MACOSX", "shadow"), version8)
		w.create(lake("db2", "other"), version8)
		w.put(lake("db", "notes", "readme.txt"), "")
		w.lead()

		var folders, tables int
		found, err := w.Discover(t.Context(), lake("db"), func(f, t int) { folders, tables = f, t })
		if err != nil || !slices.Equal(found.Tables, want) || folders != 5 || tables != 2 {
			t.Errorf("got %v and %v after %d folders and %d tables, want %v", found, err, folders, tables, want)
		}
		for _, r := range w.drain() {
			if r.op == store.OpList && slices.ContainsFunc(want, func(table store.Location) bool { return table.Contains(r.location) }) {
				t.Errorf("listed %s", r.location)
			}
		}

		if found, err := w.Discover(t.Context(), want[0], nil); err != nil || !slices.Equal(found.Tables, want[:1]) {
			t.Errorf("a prefix that is a table: got %v and %v", found, err)
		}
	})
}

func TestDiscoverKeepsToTheBudgetAndGoesOnPastTrouble(t *testing.T) {
	simulate(t, metasync.Config{Budget: 20}, func(t *testing.T, w *world) {
		for i := range 200 {
			w.create(lake(fmt.Sprint("t", i)), version6)
		}
		w.put(lake("torn", ".hoodie", "hoodie.properties.backup"), version6)
		w.put(lake("secret", "file"), "")
		w.lead()
		throttled := false
		w.intercept(func(_ context.Context, r request) error {
			switch {
			case strings.HasPrefix(r.location.Path, "/secret"):
				return store.ErrDenied
			case r.concerns("t7") && !throttled:
				throttled = true
				return store.ErrThrottled
			}
			return nil
		})
		found, err := w.Discover(t.Context(), lake(), nil)
		if err != nil || len(found.Tables) != 201 || len(found.Unsearched) != 1 {
			t.Errorf("got %d tables, %v and %v; want 201 and one denied folder", len(found.Tables), found.Unsearched, err)
		}
		checkBudget(t, w.drain(), 20)

		if _, err := w.Discover(t.Context(), lake("secret"), nil); !errors.Is(err, store.ErrDenied) {
			t.Errorf("a denied prefix: got %v", err)
		}
	})
}

func TestDiscoverFollowsLinksOnceAndWithinTheRoots(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, table := range []string{"root/db/trips", "root/linked", "root/unrelated", "outside"} {
		writeFile(t, filepath.Join(top, table, ".hoodie", "hoodie.properties"), version6)
	}
	writeFile(t, filepath.Join(top, "root/db/trips/2026/.hoodie_partition_metadata"), "")
	writeFile(t, filepath.Join(top, "root/db/trips/2026/decoy/.hoodie/hoodie.properties"), version6)
	for link, target := range map[string]string{
		"here": ".", "up": "..", "self": "self", "dangling": "nowhere", "out": "../../outside",
		"again": "trips", "partition": "trips/2026", "linked": "../linked",
	} {
		if err := os.Symlink(target, filepath.Join(top, "root/db", link)); err != nil {
			t.Fatal(err)
		}
	}

	root := local.Location(top).Join("root")
	syncer := metasync.New(local.Roots(root.Path), newCluster(), defaults)
	run(t, syncer)
	found, err := syncer.Discover(t.Context(), root.Join("db"), nil)
	if want := []store.Location{root.Join("db", "trips"), root.Join("linked")}; err != nil || !slices.Equal(found.Tables, want) {
		t.Errorf("got %v and %v, want %v", found, err, want)
	}
}
