package parquet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"

	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/executor/parquet/internal/keys"
	"github.com/tideline/tideline/executor/parquet/internal/schema"
	"github.com/tideline/tideline/metasync/store"
)

// Progress counts rows. In a table with partitions, most are written only once all have been read.
type Progress struct {
	Read, Written, Total int64
}

// AppendOptions changes the defaults of [Append].
type AppendOptions struct {
	// RequestID makes a repeat with the same files add nothing, even from another process.
	// With files of other contents, it fails with [executor.ErrReused].
	RequestID string
	// Progress, unless nil, is called after every few rows.
	Progress func(Progress)
}

// Appended is the outcome of [Append].
type Appended struct {
	executor.TransactionStatus
	Rows int64
	// Repeat means that an earlier call with the same request ID had written the rows.
	Repeat bool
}

// Append adds the rows of local Parquet files to a table, in one transaction. It checks every
// file's footer and schema before it begins, and aborts if a row turns out to be bad.
func Append(ctx context.Context, client *executor.Client, storage store.Store, table string, paths []string, options AppendOptions) (Appended, error) {
	row, err := writableRow(ctx, client, storage, table)
	if err != nil {
		return Appended{}, err
	}
	appended, contents := Appended{Repeat: true}, sha256.New()
	err = eachFile(ctx, paths, func(file *File) error {
		if _, err := schema.Convert(row, file.file.Schema()); err != nil {
			return fmt.Errorf("%s: %w", file.name, err)
		}
		appended.Rows += file.Rows()
		if options.RequestID == "" {
			return nil // no other call will have this one's ID
		}
		return file.digest(ctx, contents)
	})
	if err != nil {
		return Appended{}, err
	}

	begin := executor.Begin{RequestID: options.RequestID, Purpose: fmt.Sprintf("append sha256:%x", contents.Sum(nil)), Again: true}
	appended.TransactionStatus, err = client.Write(ctx, table, begin, Stager(client, storage, func(ctx context.Context, _ executor.Share, w *Writer) error {
		appended.Repeat = false
		w.progress.Total, w.onProgress = appended.Rows, options.Progress
		return eachFile(ctx, paths, w.WriteFile)
	}))
	return appended, err
}

// writableRow returns a table's columns, if a writer could write them.
func writableRow(ctx context.Context, client *executor.Client, storage store.Store, table string) (schema.Type, error) {
	to, err := locate(ctx, client, storage, table, executor.Fresh)
	if err != nil {
		return schema.Type{}, err
	}
	row, err := schema.ParseAvro(to.schema)
	if err == nil {
		_, err = keys.NewGenerator(to.properties, row)
	}
	return row, err
}

// eachFile keeps one file open at a time, as there may be thousands.
func eachFile(ctx context.Context, paths []string, visit func(*File) error) error {
	for _, path := range paths {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		file, err := OpenFile(path)
		if err != nil {
			return err
		}
		err = visit(file)
		_ = file.Close() // it was only read
		if err != nil {
			return err
		}
	}
	return nil
}

// digest hashes all of the file: two with different rows can have the same footer.
func (f *File) digest(ctx context.Context, into hash.Hash) error {
	const step = 16 << 20
	for offset := int64(0); offset < f.file.Size() && ctx.Err() == nil; offset += step {
		if _, err := io.Copy(into, io.NewSectionReader(f.file, offset, min(step, f.file.Size()-offset))); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}
