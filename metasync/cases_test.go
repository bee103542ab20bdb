package metasync_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tideline/tideline/metasync"
	"github.com/tideline/tideline/metasync/store/local"
	"github.com/tideline/tideline/timeline"
)

func TestReadGivesHudisInstantsOnDiskAndInABucket(t *testing.T) {
	text, err := os.ReadFile("../../shared/timeline-cases.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("../shared/timeline-cases.json is absent")
	}
	var cases []struct {
		Name, Properties string
		Files            []string
		Instants         []struct{ Time, Action, State string }
	}
	if err := errors.Join(err, json.Unmarshal(text, &cases)); err != nil || len(cases) == 0 {
		t.Fatalf("got %d cases and %v", len(cases), err)
	}
	for _, test := range cases {
		t.Run(test.Name, func(t *testing.T) {
			w, dir := newWorld(t, defaults), t.TempDir()
			files := map[string]string{timeline.PropertiesFile: test.Properties}
			for _, name := range test.Files {
				files[name] = ""
			}
			for name, contents := range files {
				w.put(lake("t", name), contents)
				writeFile(t, filepath.Join(dir, name), contents)
			}
			var want []string
			for _, instant := range test.Instants {
				want = append(want, fmt.Sprint(instant.Time, " ", instant.Action, " ", instant.State))
			}

			inBucket, bucketErr := metasync.Read(t.Context(), w.roots, lake("t"))
			onDisk, diskErr := metasync.Read(t.Context(), local.Roots(dir), local.Location(dir))
			if err := errors.Join(bucketErr, diskErr); err != nil || !slices.Equal(spell(inBucket), want) || !slices.Equal(spell(onDisk), want) {
				t.Errorf("got %q in a bucket, %q on disk and %v; want %q", spell(inBucket), spell(onDisk), err, want)
			}
		})
	}
}
