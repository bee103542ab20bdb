package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/tideline/tideline/metasync/store"
)

// Checkpoint is how far a writer has come in its input. It is kept in the table, beside the
// timeline, so it outlives archival and the cluster alike, and goes when the table is dropped.
type Checkpoint struct {
	// Sequence counts the writer's checkpoints from 1. It is zero if there is none.
	Sequence uint64
	// Time is the instant that committed it.
	Time  string
	Value []byte
}

// checkpointName starts with the format's version, and sorts by sequence. The file holds the value.
const checkpointName = "v1-%020d-%s"

func (t *Table) checkpointFile(writer string, c Checkpoint) store.Location {
	return t.Location.Join(checkpointFolder, writer, fmt.Sprintf(checkpointName, c.Sequence, c.Time))
}

// checkpoints lists a writer's checkpoints, oldest first and without their values.
func (t *Table) checkpoints(ctx context.Context, writer string) ([]Checkpoint, error) {
	folder := t.Location.Join(checkpointFolder, writer)
	names, err := t.names(ctx, folder)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	var found []Checkpoint
	for _, name := range names {
		var c Checkpoint
		if _, err := fmt.Sscanf(name, checkpointName, &c.Sequence, &c.Time); err == nil {
			found = append(found, c)
		} else if name[0] == 'v' {
			return nil, fmt.Errorf("%w: the checkpoint %s needs a newer release of Tideline", ErrRefused, folder.Join(name))
		}
	}
	return found, nil
}

// Checkpoint reads a writer's latest checkpoint. No commit may be under way.
func (t *Table) Checkpoint(ctx context.Context, writer string) (Checkpoint, error) {
	found, err := t.checkpoints(ctx, writer)
	if err != nil || len(found) == 0 {
		return Checkpoint{}, err
	}
	latest := found[len(found)-1]
	latest.Value, err = t.read(ctx, t.checkpointFile(writer, latest))
	return latest, err
}

func (t *Table) stageCheckpoint(ctx context.Context, c Commit) error {
	if c.Checkpoint.Sequence == 0 {
		return nil
	}
	return t.put(ctx, t.staged(c.Time, c.Attempt, "checkpoint"), c.Checkpoint.Value)
}

// publishCheckpoint keeps the previous checkpoint too, which counts again if this commit is lost.
func (t *Table) publishCheckpoint(ctx context.Context, c Commit) error {
	if c.Checkpoint.Sequence == 0 {
		return nil
	}
	err := t.Store.Publish(ctx, t.staged(c.Time, c.Attempt, "checkpoint"), t.checkpointFile(c.Writer, c.Checkpoint))
	if err := ignore(err, store.ErrExists, store.ErrNotFound); err != nil {
		return err
	}
	found, err := t.checkpoints(ctx, c.Writer)
	if err != nil {
		return err
	}
	outdated := slices.DeleteFunc(found, func(other Checkpoint) bool { return other.Sequence+1 >= c.Checkpoint.Sequence })
	return each(ctx, outdated, func(ctx context.Context, old Checkpoint) error {
		return t.Store.Delete(ctx, t.checkpointFile(c.Writer, old))
	})
}

func (t *Table) deleteCheckpoint(ctx context.Context, c Commit) error {
	if c.Checkpoint.Sequence == 0 {
		return nil
	}
	return t.Store.Delete(ctx, t.checkpointFile(c.Writer, c.Checkpoint))
}
