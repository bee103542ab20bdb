// Tideline is a highly available timeline coordinator for Apache Hudi.
// This command runs a replica, and is the client for people and scripts.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // --timezone must mean the same on every replica, whatever its machine has installed
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a command line that is wrong, as opposed to a command that failed.
type usageError struct {
	error
}

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	command, err := newRootCommand().ExecuteContextC(ctx)
	if err == nil {
		return
	}
	if status, ok := errors.AsType[exitError](err); ok {
		os.Exit(int(status))
	}
	if errors.As(err, new(usageError)) {
		fmt.Fprintf(os.Stderr, "tideline: %s (see `%s --help`)\n", printable(err.Error()), command.CommandPath())
		os.Exit(exitUsage)
	}
	fmt.Fprintf(os.Stderr, "tideline: %s\n", printable(err.Error()))
	os.Exit(exitFailure)
}

// untilInterrupted drops the error of a command that is meant to run until a signal ends it.
func untilInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the signal is what it was waiting for
	}
	return err
}
