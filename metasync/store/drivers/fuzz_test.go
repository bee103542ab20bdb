package drivers

import (
	"errors"
	"slices"
	"testing"

	"github.com/tideline/tideline/metasync/store"
)

func FuzzRoot(f *testing.F) {
	f.Add("s3://lake/tables?endpoint=http://127.0.0.1:9000&anonymous=true")
	f.Add("lake")
	f.Fuzz(func(t *testing.T, text string) {
		root, err := parseSpec(text)
		if err != nil && !errors.Is(err, store.ErrBadLocation) {
			t.Errorf("%q fails with %v, want a bad location", text, err)
		}
		for name, values := range root.settings {
			if !slices.Contains(settingNames[root.location.Scheme], name) || len(values) != 1 {
				t.Errorf("%q has the setting %s=%q", text, name, values)
			}
		}
	})
}
