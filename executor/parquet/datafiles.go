package parquet

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/google/uuid"
	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"golang.org/x/sync/errgroup"

	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/executor/parquet/internal/keys"
	"github.com/tideline/tideline/executor/parquet/internal/schema"
)

const (
	// fileBytes is Hudi's default for hoodie.parquet.max.file.Size.
	fileBytes = 120 << 20
	// rowGroupBytes bounds memory: a row group is held, compressed, until it is whole.
	rowGroupBytes = 16 << 20
	// pageBudget is shared by the pages being filled, one for each column.
	pageBudget = 4 << 20
	// uploads lets small files wait for storage side by side.
	uploads = 8
)

// dataFiles writes one data file at a time, and starts another for each partition or full file.
type dataFiles struct {
	ctx       context.Context // ends when any upload fails
	cancel    context.CancelFunc
	uploads   *errgroup.Group
	to        destination
	generated bool // whether the sequence number is also the key
	fileBytes int64

	encoder *parquet.GenericWriter[any] // reused, for its buffers
	index   keys.Index
	out     *upload // nil between files
	current executor.DataFile
	flushed int64 // the current file's size at its last row group
	done    []executor.DataFile

	sequencePrefix string
	sequence       int64
	text           []byte // backs the meta values of the rows at hand
}

// upload counts the bytes on their way to storage.
type upload struct {
	*io.PipeWriter
	size int64
}

func (u *upload) Write(p []byte) (int, error) {
	n, err := u.PipeWriter.Write(p)
	u.size += int64(n)
	return n, err
}

// quickSnappy is Snappy at its usual effort. parquet-go's own searches harder, and is much slower.
type quickSnappy struct{ snappy.Codec }

func (*quickSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

func newDataFiles(ctx context.Context, to destination, row schema.Type, generated bool) (*dataFiles, error) {
	avroSchema, err := schema.WithMetaColumns(to.schema)
	if err != nil {
		return nil, err
	}
	fileSchema := row.FileSchema()
	f := &dataFiles{
		to: to, generated: generated, fileBytes: fileBytes,
		sequencePrefix: fmt.Sprintf("%s_%d_", to.instant, to.task),
		// Version 1 pages with plain and dictionary values are what Hudi writes, and every engine reads.
		encoder: parquet.NewGenericWriter[any](nil, fileSchema,
			parquet.DataPageVersion(1),
			parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.RLEDictionary),
			parquet.DictionaryMaxBytes(256<<10),
			parquet.Compression(&quickSnappy{}),
			parquet.PageBufferSize(max(pageBudget/len(fileSchema.Columns()), 4<<10)),
			parquet.DataPageStatistics(false),
			parquet.KeyValueMetadata("parquet.avro.schema", avroSchema),
		),
	}
	ctx, f.cancel = context.WithCancel(ctx)
	f.uploads, f.ctx = errgroup.WithContext(ctx)
	f.uploads.SetLimit(uploads)
	return f, nil
}

// write fills in the rows' meta columns, and adds them to the partition's file.
func (f *dataFiles) write(partition string, rows []parquet.Row) error {
	if err := context.Cause(f.ctx); err != nil || len(rows) == 0 {
		return err
	}
	if f.out != nil && (partition != f.current.Partition || f.encoder.Size() >= f.fileBytes) {
		if err := f.closeFile(); err != nil {
			return err
		}
	}
	if f.out == nil {
		f.openFile(partition)
	}

	f.stamp(rows)
	if _, err := f.encoder.WriteRows(rows); err != nil {
		return err
	}
	f.current.Rows += int64(len(rows))
	if f.encoder.Size()-f.flushed < rowGroupBytes {
		return nil
	}
	err := f.encoder.Flush()
	f.flushed = f.encoder.Size()
	return err
}

func (f *dataFiles) stamp(rows []parquet.Row) {
	commitTime := metaValue([]byte(f.to.instant), commitTimeColumn)
	partition := metaValue([]byte(f.current.Partition), partitionColumn)
	fileName := metaValue([]byte(f.current.Name), fileNameColumn)
	f.text = f.text[:0]
	for _, row := range rows {
		start := len(f.text)
		f.text = strconv.AppendInt(append(f.text, f.sequencePrefix...), f.sequence, 10)
		f.sequence++
		row[commitTimeColumn], row[partitionColumn], row[fileNameColumn] = commitTime, partition, fileName
		row[sequenceColumn] = metaValue(f.text[start:], sequenceColumn)
		if f.generated {
			row[keyColumn] = metaValue(f.text[start:], keyColumn)
		}
		f.index.Add(row[keyColumn].ByteArray())
	}
}

// openFile starts a new file group. Its random ID keeps the name apart from any other attempt's.
func (f *dataFiles) openFile(partition string) {
	id := f.to.idPrefix + uuid.NewString()[len(f.to.idPrefix):] + "-0"
	name := fmt.Sprintf("%s_%d-0-%d_%s.parquet", id, f.to.task, f.to.attempt%1e9, f.to.instant) // to Hudi, each number is an int
	contents, pipe := io.Pipe()
	f.uploads.Go(func() error {
		err := f.to.store.Put(f.ctx, f.to.staging.Join(name), contents)
		contents.CloseWithError(err)
		return err
	})
	f.current, f.out, f.flushed = executor.DataFile{Partition: partition, Name: name}, &upload{PipeWriter: pipe}, 0
	f.encoder.Reset(f.out)
}

func (f *dataFiles) closeFile() error {
	for key, value := range f.index.Finish() {
		f.encoder.SetKeyValueMetadata(key, value)
	}
	if err := f.encoder.Close(); err != nil {
		return err
	}
	f.current.Size = f.out.size
	f.done = append(f.done, f.current)
	err := f.out.Close()
	f.out = nil
	return err
}

func (f *dataFiles) finish() ([]executor.DataFile, error) {
	if f.out != nil {
		if err := f.closeFile(); err != nil {
			return nil, err
		}
	}
	return f.done, f.uploads.Wait()
}

// abandon returns once no upload is running.
func (f *dataFiles) abandon() {
	f.cancel()
	if f.out != nil {
		f.out.CloseWithError(context.Canceled)
	}
	_ = f.uploads.Wait() // the caller already has the cause
}
