package crashpoint

import (
	"os"
	"path/filepath"
	"strconv"
)

// Variable is the environment variable that gives a replica its [Traps].
const Variable = "CRASHPOINT_TRAPS"

// Traps is a folder that a test shares with its replicas. Each trap in it springs once, in the
// first replica to reach its point.
type Traps string

// Effect is what a trap does to the process.
type Effect string

const (
	// Kill sends SIGKILL.
	Kill Effect = "kill"
	// Freeze sends SIGSTOP. The process goes on from the same point after SIGCONT.
	Freeze Effect = "freeze"
)

// Set sets a trap.
func (t Traps) Set(point Point, effect Effect) error {
	return os.WriteFile(t.file(point, effect), nil, 0o600)
}

// Caught reports, once, that the trap at a point has sprung in that process.
func (t Traps) Caught(point Point, pid int) bool {
	return os.Remove(t.sprungFile(point, pid)) == nil
}

func (t Traps) file(point Point, effect Effect) string {
	return filepath.Join(string(t), string(point)+"."+string(effect))
}

func (t Traps) sprungFile(point Point, pid int) string {
	return filepath.Join(string(t), string(point)+".caught."+strconv.Itoa(pid))
}
