package details

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
)

// Summary is what people ask of an instant. What does not apply to its action is zero.
// For a pending instant the figures are Hudi's plan or estimate.
type Summary struct {
	Operation string `json:"operation,omitempty"`
	// Partitions is sorted. An unpartitioned table has one, named "".
	Partitions []string `json:"partitions,omitempty"`

	// Files, Bytes and Rows are what was written. Rows includes those copied over from an older file.
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	Rows  int64 `json:"rows"`

	Inserts int64 `json:"inserts"`
	Updates int64 `json:"updates"`
	Deletes int64 `json:"deletes"`

	ReplacedFileGroups  int      `json:"replaced_file_groups,omitempty"`
	CompactedFileGroups int      `json:"compacted_file_groups,omitempty"`
	DeletedFiles        int      `json:"deleted_files,omitempty"`
	RolledBack          []string `json:"rolled_back,omitempty"`
}

// record holds the fields of every kind of plan and metadata that a summary draws on.
type record struct {
	OperationType string

	// Writes.
	PartitionToWriteStats map[string][]struct {
		NumWrites, NumInserts, NumUpdateWrites, NumDeletes, TotalWriteBytes int64
	}
	PartitionToReplaceFileIDs map[string][]ignored

	// Plans.
	Operations                       []struct{ PartitionPath string }
	FilePathsToBeDeletedPerPartition map[string][]ignored
	InstantToRollback                struct{ CommitTime string }

	// Cleans, rollbacks and savepoints.
	PartitionMetadata map[string]ignored
	TotalFilesDeleted int
	CommitsRollback   []string
}

// ignored stands for any JSON value, and takes no memory.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

func summarize(contents []byte) (Summary, error) {
	var r record
	// A field of another type than expected is left out of the summary, and still shown in full.
	err := json.Unmarshal(contents, &r)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
		return Summary{}, err
	}

	s := Summary{
		Operation:           r.OperationType,
		Partitions:          slices.Collect(maps.Keys(r.PartitionMetadata)),
		CompactedFileGroups: len(r.Operations),
		DeletedFiles:        r.TotalFilesDeleted,
		RolledBack:          r.CommitsRollback,
	}
	for partition, stats := range r.PartitionToWriteStats {
		s.Partitions = append(s.Partitions, partition)
		s.Files += len(stats)
		for _, stat := range stats {
			s.Bytes += stat.TotalWriteBytes
			s.Rows += stat.NumWrites
			s.Inserts += stat.NumInserts
			s.Updates += stat.NumUpdateWrites
			s.Deletes += stat.NumDeletes
		}
	}
	for partition, groups := range r.PartitionToReplaceFileIDs {
		s.Partitions = append(s.Partitions, partition)
		s.ReplacedFileGroups += len(groups)
	}
	for partition, files := range r.FilePathsToBeDeletedPerPartition {
		s.Partitions = append(s.Partitions, partition)
		s.DeletedFiles += len(files)
	}
	for _, operation := range r.Operations {
		s.Partitions = append(s.Partitions, operation.PartitionPath)
	}
	if target := r.InstantToRollback.CommitTime; target != "" {
		s.RolledBack = []string{target}
	}
	slices.Sort(s.Partitions)
	s.Partitions = slices.Compact(s.Partitions)
	return s, nil
}
