package publish

import (
	"context"
	"path"
	"strings"

	"github.com/tideline/tideline/metasync/store"
	"github.com/tideline/tideline/timeline"
)

// Settle takes over a transaction from a cluster whose decisions are lost, and which may have died
// in the middle of any step. Afterwards the listing tells its fate: if it is pending, it can no
// longer complete and has no data file in place; otherwise nothing is left to do.
func (t *Table) Settle(ctx context.Context, instantTime, writer string) error {
	folder := t.Location.Join(ownFolder, instantTime)
	staged, err := t.names(ctx, folder)
	if err != nil {
		return err
	}
	var checkpoint string
	for _, name := range staged {
		if strings.HasSuffix(name, "-checkpoint") {
			checkpoint = name
		} else if strings.HasSuffix(name, "-completed") {
			if err := t.Store.Delete(ctx, folder.Join(name)); err != nil {
				return err
			}
		}
	}
	if err := t.Refresh(ctx); err != nil {
		return err
	}
	switch phase := t.phase(instantTime, timeline.Commit); {
	case phase == timeline.Requested, phase == timeline.Inflight:
		return t.deleteMarked(ctx, instantTime, "")
	case phase == timeline.Completed && checkpoint != "":
		if err := t.finishCheckpoint(ctx, instantTime, writer, strings.TrimSuffix(checkpoint, "-checkpoint")); err != nil {
			return err
		}
	}
	return t.Clear(ctx, instantTime)
}

// finishCheckpoint relies on the lock: no later commit began while this one's files were staged.
func (t *Table) finishCheckpoint(ctx context.Context, instantTime, writer, attempt string) error {
	latest, err := t.Checkpoint(ctx, writer)
	if err != nil || latest.Time == instantTime {
		return err
	}
	return t.publishCheckpoint(ctx, Commit{
		Time: instantTime, Attempt: attempt, Writer: writer, Checkpoint: Checkpoint{Sequence: latest.Sequence + 1, Time: instantTime},
	})
}

// deleteMarked deletes the data files that a transaction's markers name, in a partition and below it.
func (t *Table) deleteMarked(ctx context.Context, instantTime, partition string) error {
	var markers []store.Entry
	err := t.Store.List(ctx, t.Location.Join(markerFolder, instantTime, partition), func(entry store.Entry) error {
		markers = append(markers, entry)
		return nil
	})
	if err != nil {
		return ignore(err, store.ErrNotFound)
	}
	return each(ctx, markers, func(ctx context.Context, marker store.Entry) error {
		if marker.Folder {
			return t.deleteMarked(ctx, instantTime, path.Join(partition, marker.Name))
		}
		if name, ok := strings.CutSuffix(marker.Name, ".marker.CREATE"); ok && strings.HasSuffix(name, "_"+instantTime+".parquet") {
			return t.Store.Delete(ctx, t.Location.Join(partition, name))
		}
		return nil
	})
}
