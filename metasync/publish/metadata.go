package publish

import (
	"encoding/json"
	"maps"

	"github.com/tideline/tideline/timeline"
)

// Keys of a commit's extraMetadata.
const (
	schemaKey = "schema"
	// RequestIDKey holds the request ID that began the transaction.
	RequestIDKey = "tideline.request.id"
	// WriterKey holds the name of its writer.
	WriterKey = "tideline.writer"
	// CheckpointKey holds its writer's checkpoint, in base64.
	CheckpointKey = "tideline.checkpoint"
)

// Metadata is what a completed commit's file says.
type Metadata struct {
	// Schema is the table's Avro schema, without Hudi's meta columns. Readers take the newest commit's.
	Schema string
	Files  []DataFile
	// Extra joins the schema in extraMetadata.
	Extra map[string]string
}

// Encode returns the file's contents: JSON in layout 1, and Avro in layout 2.
func (m Metadata) Encode(layout timeline.Layout) ([]byte, error) {
	extra := map[string]string{}
	maps.Copy(extra, m.Extra)
	if m.Schema != "" {
		extra[schemaKey] = m.Schema
	}
	stats := map[string][]writeStat{}
	for _, file := range m.Files {
		stats[file.Partition] = append(stats[file.Partition], statOf(file))
	}
	record := commitRecord{Stats: &stats, Compacted: new(false), Extra: &extra, Operation: new("INSERT")}
	if layout == timeline.Layout1 {
		return json.MarshalIndent(record, "", "  ")
	}
	return commitFormat.encode(record)
}

// commitRecord is HoodieCommitMetadata. Its fields are pointers because Avro's are nullable.
type commitRecord struct {
	Stats     *map[string][]writeStat `avro:"partitionToWriteStats" json:"partitionToWriteStats"`
	Compacted *bool                   `avro:"compacted"             json:"compacted"`
	Extra     *map[string]string      `avro:"extraMetadata"         json:"extraMetadata"`
	Operation *string                 `avro:"operationType"         json:"operationType"`
}

// writeStat is HoodieWriteStat, with every field that Hudi itself sets for a new file.
type writeStat struct {
	FileID           *string       `avro:"fileId"                       json:"fileId"`
	Path             *string       `avro:"path"                         json:"path"`
	Partition        *string       `avro:"partitionPath"                json:"partitionPath"`
	PreviousCommit   *string       `avro:"prevCommit"                   json:"prevCommit"`
	Writes           *int64        `avro:"numWrites"                    json:"numWrites"`
	Inserts          *int64        `avro:"numInserts"                   json:"numInserts"`
	BytesWritten     *int64        `avro:"totalWriteBytes"              json:"totalWriteBytes"`
	Size             *int64        `avro:"fileSizeInBytes"              json:"fileSizeInBytes"`
	Deletes          *int64        `avro:"numDeletes"                   json:"numDeletes"`
	UpdateWrites     *int64        `avro:"numUpdateWrites"              json:"numUpdateWrites"`
	Updates          *int64        `avro:"numUpdates"                   json:"-"`
	Errors           *int64        `avro:"totalWriteErrors"             json:"totalWriteErrors"`
	LogRecords       *int64        `avro:"totalLogRecords"              json:"totalLogRecords"`
	LogBlocks        *int64        `avro:"totalLogBlocks"               json:"totalLogBlocks"`
	LogReadTime      *int64        `avro:"totalLogReadTimeMs"           json:"-"`
	CorruptBlocks    *int64        `avro:"totalCorruptLogBlock"         json:"totalCorruptLogBlock"`
	RollbackBlocks   *int64        `avro:"totalRollbackBlocks"          json:"totalRollbackBlocks"`
	CompactedFiles   *int64        `avro:"totalLogFilesCompacted"       json:"totalLogFilesCompacted"`
	CompactedSize    *int64        `avro:"totalLogSizeCompacted"        json:"totalLogSizeCompacted"`
	CompactedRecords *int64        `avro:"totalUpdatedRecordsCompacted" json:"totalUpdatedRecordsCompacted"`
	Runtime          *runtimeStats `avro:"runtimeStats"                 json:"runtimeStats"`
}

type runtimeStats struct {
	Scan   *int64 `avro:"totalScanTime"   json:"totalScanTime"`
	Create *int64 `avro:"totalCreateTime" json:"totalCreateTime"`
	Upsert *int64 `avro:"totalUpsertTime" json:"totalUpsertTime"`
}

func statOf(file DataFile) writeStat {
	zero := new(int64)
	return writeStat{
		FileID: new(file.id()), Path: new(file.path()), Partition: &file.Partition,
		PreviousCommit: new("null"), // Hudi's word for a new file group
		Writes:         &file.Rows, Inserts: &file.Rows, BytesWritten: &file.Size, Size: &file.Size,

		Deletes: zero, UpdateWrites: zero, Updates: zero, Errors: zero,
		LogRecords: zero, LogBlocks: zero, LogReadTime: zero, CorruptBlocks: zero, RollbackBlocks: zero,
		CompactedFiles: zero, CompactedSize: zero, CompactedRecords: zero,
		Runtime: &runtimeStats{Scan: zero, Create: zero, Upsert: zero},
	}
}
