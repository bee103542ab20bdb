package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// guardGrace is half of the least time that a lock's holder has to stop in.
const guardGrace = 250 * time.Millisecond

var errGuardEnded = errors.New("the command's guard has ended")

// exitError ends this process silently, with the status of a command that it ran.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit status ", int(e)) }

// runGuarded runs a user's command that must not outlive guard, nor this process. When ctx ends,
// the command gets longer to stop in. Either way, the processes that it started go with it.
func (s *session) runGuarded(ctx, guard context.Context, argv []string, variables ...string) error {
	group, release, err := startProcessGroup()
	if err != nil {
		return err
	}
	defer release()

	child := exec.Command(argv[0], argv[1:]...)
	child.Env = s.childEnvironment(variables)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, s.out, s.notices
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	defer lendTerminal(child.SysProcAttr)()
	if err := child.Start(); err != nil {
		return fmt.Errorf("cannot run the command: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = child.Wait() // ProcessState has the outcome
	}()

	select {
	case <-exited:
		return statusOf(child.ProcessState)
	case <-ctx.Done():
	case <-guard.Done():
	}
	_ = syscall.Kill(-group, syscall.SIGTERM) // these fail only if nothing is left
	select {
	case <-exited:
	case <-time.After(childGrace):
	case <-guard.Done():
		select {
		case <-exited:
		case <-time.After(guardGrace):
		}
	}
	_ = syscall.Kill(-group, syscall.SIGKILL)
	if <-exited; guard.Err() != nil {
		return errGuardEnded
	}
	return statusOf(child.ProcessState)
}

// startProcessGroup starts a group that is killed if this process dies before it calls release.
// The group's first member is a shell that waits on a pipe, which the system closes even after kill -9.
func startProcessGroup() (group int, release func(), err error) {
	watchdog := exec.Command("/bin/sh", "-c", `trap '' HUP INT QUIT TERM TSTP TTIN TTOU; echo; read -r line || kill -s KILL 0`)
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, inErr := watchdog.StdinPipe()
	ready, outErr := watchdog.StdoutPipe()
	if err := errors.Join(inErr, outErr, watchdog.Start()); err != nil {
		return 0, nil, fmt.Errorf("cannot start the shell that watches over the command: %w", err)
	}
	_, _ = ready.Read(make([]byte, 1)) // from here on, a signal to the group spares it
	return watchdog.Process.Pid, func() {
		// Both fail if the group was killed, which leaves nothing to release.
		_, _ = fmt.Fprintln(lifeline)
		_ = watchdog.Wait()
	}, nil
}

// lendTerminal puts a command in the foreground if this process is, since only there can it read.
func lendTerminal(to *syscall.SysProcAttr) (takeBack func()) {
	own := syscall.Getpgrp()
	if foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP); err != nil || foreground != own {
		return func() {}
	}
	to.Foreground, to.Ctty = true, syscall.Stdin
	signal.Ignore(syscall.SIGTSTP) // the command inherits this: suspended, it would keep both terminal and lock
	return func() {
		signal.Ignore(syscall.SIGTTOU)
		_ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCSPGRP, own) // fails if the terminal is gone
	}
}

// statusOf spells a death by signal as shells do.
func statusOf(state *os.ProcessState) error {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitError(128 + status.Signal())
	}
	if !state.Success() {
		return exitError(state.ExitCode())
	}
	return nil
}
