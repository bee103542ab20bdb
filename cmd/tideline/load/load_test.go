package load_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tideline/tideline/cmd/tideline/load"
)

func TestRunMeasuresRateAndLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result, err := load.Run(t.Context(), 2, time.Second, func(_ context.Context, caller int) error {
			time.Sleep([]time.Duration{10 * time.Millisecond, 100 * time.Millisecond}[caller])
			return nil
		})
		near := func(got, want time.Duration) bool { return got >= want && got < want*103/100 }
		if err != nil || result.Calls != 110 || result.PerSecond != 110 || !near(result.P50, 10*time.Millisecond) || !near(result.P99, 100*time.Millisecond) {
			t.Errorf("got %+v and %v, want 100 calls of 10 ms and 10 of 100 ms in a second", result, err)
		}
	})
}

func TestRunEndsWithTheFirstError(t *testing.T) {
	failure := errors.New("refused")
	if result, err := load.Run(t.Context(), 4, time.Hour, func(context.Context, int) error { return failure }); !errors.Is(err, failure) || result.Calls != 0 {
		t.Errorf("got %+v and %v", result, err)
	}
}
