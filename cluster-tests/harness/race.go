//go:build race

package harness

// raceDetector says whether the tests, and so the replicas, run under it.
const raceDetector = true
