package metasync

import (
	"context"
	"fmt"
	"io"

	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/timeline"
)

// ListFolder lists a folder straight from storage, for a caller who waits.
// Like [Syncer.Fresh], it counts against the budget, and fails with a [BusyError] past it.
func (s *Syncer) ListFolder(ctx context.Context, folder store.Location) (files timeline.Listing, err error) {
	err = s.direct(ctx, folder, func(ctx context.Context, alive func()) error {
		r := s.reader(folder)
		r.alive = alive
		files, err = r.list(ctx, ".")
		return err
	})
	return files, err
}

// StatFile describes a file, in the manner of [Syncer.ListFolder].
func (s *Syncer) StatFile(ctx context.Context, file store.Location) (found timeline.File, err error) {
	err = s.direct(ctx, file, func(ctx context.Context, _ func()) error {
		entry, err := s.roots.Stat(ctx, file)
		found = fileOf(entry)
		return err
	})
	return found, err
}

// PropertiesFile returns a table's hoodie.properties just as storage has it, in the manner of
// [Syncer.ListFolder]. Hudi has its own way with one that is missing or half written.
func (s *Syncer) PropertiesFile(ctx context.Context, table store.Location) (contents []byte, err error) {
	err = s.direct(ctx, table, func(ctx context.Context, _ func()) error {
		contents, err = readPropertiesFile(ctx, s.roots, table.Join(timeline.PropertiesFile))
		return err
	})
	return contents, err
}

func readPropertiesFile(ctx context.Context, storage store.Reader, location store.Location) ([]byte, error) {
	file, err := storage.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	contents, err := io.ReadAll(io.LimitReader(file, MaxPropertiesSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", location, err)
	case len(contents) > MaxPropertiesSize:
		return nil, fmt.Errorf("%w: %s is over %d MiB", ErrTooLarge, location, MaxPropertiesSize>>20)
	}
	return contents, nil
}

func (s *Syncer) direct(ctx context.Context, location store.Location, read func(ctx context.Context, alive func()) error) error {
	s.mu.Lock()
	g := s.gateOf(location)
	wait := g.callersWait()
	s.mu.Unlock()
	if wait > longestWait {
		return &BusyError{Metastore: g.name, RetryAfter: wait, Cause: ErrOverBudget}
	}
	return s.admitted(ctx, location, demanded, func(ctx context.Context) error {
		return unlessStalled(ctx, location, s.config.StallTimeout, read)
	})
}
