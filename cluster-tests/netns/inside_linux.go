package netns

import (
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// inside runs work on a thread in the namespace. A socket stays in the namespace that it was made in.
func inside(namespace string, work func() error) error {
	file, err := os.Open(filepath.Join("/var/run/netns", namespace))
	if err != nil {
		return err
	}
	defer file.Close()
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so no other goroutine gets the thread
		if err := unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err != nil {
			done <- err
			return
		}
		done <- work()
	}()
	return <-done
}
