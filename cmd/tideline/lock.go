package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tideline/tideline/executor"
)

// What `tideline lock` tells its command.
const (
	tokenVariable  = "TIDELINE_FENCING_TOKEN"
	lockedVariable = "TIDELINE_LOCKED_LOCATION"
)

// lockTarget reads a table's name, or a location: no name has a "/".
func lockTarget(nameOrLocation string) (executor.LockTarget, error) {
	if nameOrLocation != "" && !strings.Contains(nameOrLocation, "/") {
		return executor.LockTarget{Table: nameOrLocation}, nil
	}
	location, err := absolute(nameOrLocation)
	return executor.LockTarget{Location: location}, err
}

// underHeldLock lets a step that runs inside `tideline lock` use that grant, rather than queue behind it.
func underHeldLock(ctx context.Context, table executor.Table) context.Context {
	token, err := strconv.ParseUint(os.Getenv(tokenVariable), 10, 64)
	if err != nil || os.Getenv(lockedVariable) != table.Location {
		return ctx
	}
	return executor.UnderLock(ctx, table.Name, token)
}

// underInheritedLock is underHeldLock for a command that has only the table's name.
func (s *session) underInheritedLock(ctx context.Context, name string) (context.Context, error) {
	if os.Getenv(lockedVariable) == "" {
		return ctx, nil
	}
	table, err := s.Table(ctx, name, executor.Linearizable)
	return underHeldLock(ctx, table), err
}

func newLockCommand() *cobra.Command {
	var options executor.LockOptions
	command := clientCommand(&cobra.Command{
		Use:   "lock NAME -- COMMAND...",
		Short: "Run a command under a table's lock",
		Long: `Wait for a table's lock, run COMMAND with TIDELINE_FENCING_TOKEN set, and exit as it does.
--timeout bounds the wait. NAME may also be a location, even one that holds no table yet.

If the lease is lost or revoked, or this process dies, COMMAND and the processes that it started
are stopped before anyone else gets the lock. Tideline commands that it runs share the lock.`,
		Example: "  tideline lock trips --timeout 10m -- spark-submit clean.py",
		Args:    nameThenCommand,
	}, func(ctx context.Context, s *session, args []string) error {
		target, err := lockTarget(args[0])
		if err != nil {
			return err
		}
		if options.TTL <= 0 {
			return usagef("--ttl must be above zero")
		}
		if _, err := exec.LookPath(args[1]); err != nil {
			return fmt.Errorf("cannot run the command: %w", err)
		}
		lock, err := s.awaitLock(ctx, target, options)
		if err != nil {
			return err
		}
		ended := s.runGuarded(ctx, lock.Context(), args[1:], fmt.Sprint(tokenVariable, "=", lock.Token), lockedVariable+"="+lock.Location)
		switch err := lock.Unlock(context.WithoutCancel(ctx)); {
		case errors.Is(ended, errGuardEnded):
			return fmt.Errorf("stopped the command: %w", context.Cause(lock.Context()))
		case errors.Is(err, executor.ErrLeaseLost):
			return fmt.Errorf("the command may have run on without the lock: %w", err)
		case err != nil:
			s.notice("The lock passes on when its lease runs out, as it could not be released: %v", err)
		}
		return ended
	})
	command.Flags().DurationVar(&options.TTL, "ttl", 15*time.Second, "the lease: how long the lock outlives a holder that has died")
	command.Flags().StringVar(&options.Owner, "owner", "", "`TEXT` that tells the person on call who this is; the default names the process and host")
	return command
}

func (s *session) awaitLock(ctx context.Context, target executor.LockTarget, options executor.LockOptions) (*executor.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	var told bool
	options.Waiting = func(holder string) {
		if !told {
			s.notice("Waiting for the lock, which %s", holder)
		}
		told = true
	}
	return s.Lock(ctx, target, options)
}
