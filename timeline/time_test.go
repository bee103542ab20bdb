package timeline_test

import (
	"strings"
	"testing"
	"time"

	"github.com/tideline/tideline/timeline"
)

func FuzzTime(f *testing.F) {
	f.Add("20250301100100137")
	f.Add("20250301100100")
	f.Add("20250301100100137001")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := timeline.ParseTime(text, time.UTC)
		if spelled := timeline.FormatTime(parsed); err == nil && !strings.HasPrefix(text+"000", spelled) {
			t.Errorf("%q was read as %s", text, spelled)
		}
	})
}
