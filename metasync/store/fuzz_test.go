package store_test

import (
	"testing"

	"github.com/tideline/tideline/metasync/store"
)

func FuzzLocation(f *testing.F) {
	for _, text := range []string{"/lake/../t", "file:///a%20b", "S3A://Lake/t/", "abfss://c@a.dfs.core.windows.net/t", "hdfs://nn:8020/t", "metaserver://m/db/t"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		location, err := store.ParseLocation(text)
		if err != nil {
			return
		}
		if again, err := store.ParseLocation(location.String()); again != location {
			t.Errorf("%q is %#v, but its string is %#v, with error %v", text, location, again, err)
		}
	})
}
