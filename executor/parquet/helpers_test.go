package parquet

import (
	"bytes"
	"maps"
	"os"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/tideline/tideline/executor"
	"github.com/tideline/tideline/executor/parquet/internal/schema"
	"github.com/tideline/tideline/metasync/store/local"
)

const instant = "20260102030405006"

// properties are a table's, each without the leading "hoodie.".
type properties map[string]string

// partitionedBy is how `table create` sets up a table.
func partitionedBy(column string) properties {
	return properties{
		"table.partition.fields":                   column,
		"datasource.write.hive_style_partitioning": "true",
		"datasource.write.partitionpath.urlencode": "true",
	}
}

func (p properties) with(key, value string) properties {
	p = maps.Clone(p)
	p[key] = value
	return p
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// destinationLike is task 3's second attempt at an empty local table with the given columns.
func destinationLike(t testing.TB, columns *parquet.Schema, settings properties) destination {
	t.Helper()
	table := local.Location(t.TempDir())
	to := destination{
		store: local.Driver{}, table: table, staging: table.Join(".hoodie", "staged"), properties: map[string]string{},
		schema: must(must(schema.FromParquet(columns)).Avro("trips")), instant: instant, idPrefix: "01234567-89ab-", task: 3, attempt: 2,
	}
	for key, value := range settings {
		to.properties["hoodie."+key] = value
	}
	return to
}

func writerTo(t testing.TB, to destination) *Writer {
	t.Helper()
	w, err := newWriter(t.Context(), to)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.discard)
	return w
}

func writerFor[T any](t testing.TB, settings properties) *Writer {
	t.Helper()
	return writerTo(t, destinationLike(t, parquet.SchemaOf(new(T)), settings))
}

func stage[T any](t testing.TB, w *Writer, rows ...T) []executor.DataFile {
	t.Helper()
	if err := Write(w, rows...); err != nil {
		t.Fatal(err)
	}
	return finish(t, w)
}

func finish(t testing.TB, w *Writer) []executor.DataFile {
	t.Helper()
	files, err := w.finish()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func (w *Writer) pathOf(file executor.DataFile) string { return w.to.staging.Join(file.Name).Path }

func (w *Writer) open(file executor.DataFile) *parquet.File {
	contents := must(os.ReadFile(w.pathOf(file)))
	return must(parquet.OpenFile(bytes.NewReader(contents), int64(len(contents))))
}

func readBack[T any](w *Writer, files ...executor.DataFile) []T {
	var rows []T
	for _, file := range files {
		rows = append(rows, must(parquet.ReadFile[T](w.pathOf(file)))...)
	}
	return rows
}

func encode[T any](rows []T, options ...parquet.WriterOption) []byte {
	var contents bytes.Buffer
	if err := parquet.Write(&contents, rows, options...); err != nil {
		panic(err)
	}
	return contents.Bytes()
}

func fileOf(contents []byte) (*File, error) {
	return NewFile("in.parquet", bytes.NewReader(contents), int64(len(contents)))
}

type meta struct {
	CommitTime string `parquet:"_hoodie_commit_time,optional"`
	Sequence   string `parquet:"_hoodie_commit_seqno,optional"`
	Key        string `parquet:"_hoodie_record_key,optional"`
	Partition  string `parquet:"_hoodie_partition_path,optional"`
	FileName   string `parquet:"_hoodie_file_name,optional"`
}

type trip struct {
	ID   int64   `parquet:"id"`
	City *string `parquet:"city"`
}
