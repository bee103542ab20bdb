package main

import "testing"

func TestOnlyASmallHeapIsCollectedLessOften(t *testing.T) {
	for live, want := range map[uint64]int{0: 1500, 8 << 20: 700, 32 << 20: 100, 4 << 30: 100} {
		if got := gcPercent(live); got != want {
			t.Errorf("with %d live bytes: got %d%%, want %d%%", live, got, want)
		}
	}
}
