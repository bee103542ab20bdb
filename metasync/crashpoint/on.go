//go:build crashpoints

package crashpoint

import (
	"os"
	"os/signal"
	"syscall"
)

// Reach springs the trap that is set at a point, if there is one.
func Reach(point Point) {
	traps := Traps(os.Getenv(Variable))
	if traps == "" {
		return
	}
	if traps.claim(point, Kill) {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	if traps.claim(point, Freeze) {
		// The signal stops other threads first, so this one must not run on until it is woken.
		woken := make(chan os.Signal, 1)
		signal.Notify(woken, syscall.SIGCONT)
		defer signal.Stop(woken)
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		<-woken
	}
}

// claim renames the trap's file, which only one caller in one process can do.
func (t Traps) claim(point Point, effect Effect) bool {
	return os.Rename(t.file(point, effect), t.sprungFile(point, os.Getpid())) == nil
}
