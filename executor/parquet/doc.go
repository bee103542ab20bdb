// Package parquet writes rows to a copy-on-write Hudi table, as new Parquet files that stock Hudi
// can read, upsert into, clean and cluster. Rows go straight to storage with this process's own
// credentials; the cluster only hears the files' names.
//
// Invariant: a [Writer] stages its files where no reader looks, and after any error it reports
// none of them. So a task adds all of its rows or none.
package parquet

import (
	"errors"

	"github.com/tideline/tideline/executor/parquet/internal/keys"
	"github.com/tideline/tideline/executor/parquet/internal/schema"
)

// Trying again with the same rows cannot cure any of these.
var (
	// ErrSchemaMismatch means that the rows' columns are not the table's.
	ErrSchemaMismatch = schema.ErrMismatch
	// ErrUnsupportedColumn means that a column's name or type cannot be written to a Hudi table.
	ErrUnsupportedColumn = schema.ErrUnsupported
	// ErrUnsupportedKeys means that record keys or partitions cannot be computed as Hudi would.
	ErrUnsupportedKeys = keys.ErrUnsupported
	// ErrBadRow means that a row has a value which the table cannot hold.
	ErrBadRow = errors.New("cannot store row")
	// ErrBadFile means that a file is not Parquet, is cut short or is damaged.
	ErrBadFile = errors.New("not a readable Parquet file")
)
