package publish_test

import (
	"os"
	"testing"
)

// The tests write a thousand small tables, and on a disk nearly all their time goes into syncing.
func TestMain(m *testing.M) {
	if _, err := os.Stat("/dev/shm"); err == nil {
		_ = os.Setenv("TMPDIR", "/dev/shm")
	}
	m.Run()
}
