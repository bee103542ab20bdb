package timeline_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tideline/tideline/timeline"
)

func TestQuestionsOfATimeline(t *testing.T) {
	earlier := stateOf(version8, "1.inflight", "2_5.commit", "3.inflight").Timeline()
	now := stateOf(version8, "1_9.commit", "2_5.commit", "2_8.savepoint", "3_4.commit", "6.clean.requested").Timeline()
	one := func(instant timeline.Instant, found bool) []timeline.Instant {
		if !found {
			return nil
		}
		return []timeline.Instant{instant}
	}
	for name, test := range map[string]struct {
		got  []timeline.Instant
		want []string
	}{
		"Pending":         {now.Pending(), []string{"6 clean REQUESTED"}},
		"Completed":       {earlier.Completed(), []string{"2 commit COMPLETED"}},
		"Latest":          {one(now.Latest()), []string{"6 clean REQUESTED"}},
		"LatestCompleted": {one(now.LatestCompleted()), []string{"3 commit COMPLETED"}},
		"Find":            {one(now.Find("2")), []string{"2 commit COMPLETED"}},
		"Find of none":    {one(now.Find("4")), nil},
		"Latest of none":  {one(timeline.Timeline{}.Latest()), nil},
		// Instant 3 shows a completion time that was already past, so only the first of these finds it.
		"CompletedSince": {now.CompletedSince(earlier), []string{"3 commit COMPLETED", "2 savepoint COMPLETED", "1 commit COMPLETED"}},
		"CompletedAfter": {now.CompletedAfter("5"), []string{"2 savepoint COMPLETED", "1 commit COMPLETED"}},
	} {
		if !slices.Equal(spell(test.got), test.want) {
			t.Errorf("%s: got %v, want %v", name, test.got, test.want)
		}
	}
}

// InstantGeneratorV1 takes the completion time from the file.
func TestLayout1CompletesInTheOrderOfFileTimes(t *testing.T) {
	files := timeline.NewListing([]timeline.File{{Name: "1.commit", ModTime: 2000}, {Name: "2.commit", ModTime: 1001}})
	got := timeline.State{Properties: propertiesOf(version6), Files: files}.Timeline().CompletedAfter("")
	if len(got) != 2 || got[0].Time != "2" || got[0].CompletedAt() != "19700101000001001" {
		t.Errorf("got %+v, want instant 2 first, at 1.001 s", got)
	}
}

func TestInstantTimes(t *testing.T) {
	second := time.Date(2025, time.March, 1, 10, 1, 0, 0, time.UTC)
	for text, want := range map[string]time.Time{
		"20250301100100":       second,
		"20250301100100137":    second.Add(137 * time.Millisecond),
		"20250301100100137001": second.Add(137 * time.Millisecond),
		"00000000000000":       {},
		"202503011001001":      {},
		"2025-03-01T10:01":     {},
	} {
		if got, err := timeline.ParseTime(text, time.UTC); !got.Equal(want) || (err != nil) != want.IsZero() {
			t.Errorf("%s: got %v and %v, want %v", text, got, err, want)
		}
	}
	if got := timeline.FormatTime(second.Add(7 * time.Millisecond)); got != "20250301100100007" {
		t.Errorf("got %s, want 20250301100100007", got)
	}
}
