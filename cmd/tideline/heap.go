package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// heapFloor is how far the heap may grow before it is collected, however little of it is live.
	// A replica with few tables would otherwise collect dozens of times a second under load.
	heapFloor = 64 << 20
	// runtimeFloor is Go's own, which it scales by the GC percent.
	runtimeFloor = 4 << 20
)

// keepHeapFloor sets the GC percent now, and again after each collection.
func keepHeapFloor() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { keepHeapFloor() }, struct{}{})
}

// gcPercent is Go's default from half of the floor up, so a large state takes no more memory for it.
func gcPercent(live uint64) int {
	return max(int(100*heapFloor/max(live, runtimeFloor))-100, 100)
}
