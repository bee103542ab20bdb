package metasync_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tideline/tideline/metasync"
	"github.com/tideline/tideline/metasync/store/local"
	"github.com/tideline/tideline/timeline"
)

// BenchmarkUnchangedListing is what one poll of an idle local table costs.
func BenchmarkUnchangedListing(b *testing.B) {
	for _, instants := range []int{150, 5000} {
		b.Run(fmt.Sprint("instants=", instants), func(b *testing.B) {
			dir := b.TempDir()
			writeFile(b, filepath.Join(dir, timeline.PropertiesFile), version8)
			for i := range instants {
				for _, suffix := range []string{".commit.requested", ".inflight", "_20260101000000000.commit"} {
					writeFile(b, filepath.Join(dir, ".hoodie/timeline", fmt.Sprint(20250101000000000+i, suffix)), "")
				}
			}
			cluster := newCluster()
			cluster.insert(metasync.Table{Name: "t", Location: local.Location(dir), State: mustRead(b, dir)})
			syncer := metasync.New(local.Roots(dir), cluster, defaults)
			run(b, syncer)
			b.ReportAllocs()
			for b.Loop() {
				if err := syncer.Fresh(b.Context(), "t"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func mustRead(b *testing.B, dir string) timeline.State {
	b.Helper()
	state, err := metasync.Read(b.Context(), local.Roots(dir), local.Location(dir))
	if err != nil {
		b.Fatal(err)
	}
	return state
}
