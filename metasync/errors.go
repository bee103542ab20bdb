package metasync

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrNotATable means that a location lacks whole properties, or its timeline folder.
	ErrNotATable = errors.New("not a Hudi table")
	// ErrUpgrading means that Hudi is moving the timeline between layouts, so neither is whole.
	ErrUpgrading = errors.New("an upgrade or downgrade of the table is under way")
	// ErrTooLarge means that storage holds more than [MaxFiles], [MaxPropertiesSize] or [MaxFolders].
	ErrTooLarge = errors.New("too large")
	// ErrStalled means that the store stopped answering in the middle of a listing.
	ErrStalled = errors.New("the store does not answer")
	// ErrNoTable means that the cluster has no table of that name.
	ErrNoTable = errors.New("no such table")
	// ErrStopped means that the leadership term has ended. The next leader can take the call.
	ErrStopped = errors.New("this replica is no longer the leader")
	// ErrOverBudget is the cause of a [BusyError] when it is Tideline that holds requests back.
	ErrOverBudget = errors.New("the request budget is used up")
)

// BusyError refuses a listing for now.
type BusyError struct {
	Metastore  string
	RetryAfter time.Duration
	// Cause is [ErrOverBudget], or wraps [store.ErrThrottled].
	Cause error
}

func (e *BusyError) Error() string {
	const precision = 100 * time.Millisecond
	return fmt.Sprintf("%s is busy: %v; retry in %v", e.Metastore, e.Cause, (e.RetryAfter + precision - 1).Truncate(precision))
}

func (e *BusyError) Unwrap() error { return e.Cause }
