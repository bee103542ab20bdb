package parquet

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
)

// wideFile writes a Snappy file of 30 columns: a key, a partition, and seven each of
// integers, doubles, strings with few values and nullable strings with many.
func wideFile(b *testing.B, rows, partitions int) *File {
	b.Helper()
	columns := parquet.Group{"id": parquet.Int(64), "part": parquet.Int(32)}
	for i := range 7 {
		columns[fmt.Sprint("count", i)] = parquet.Int(64)
		columns[fmt.Sprint("double", i)] = parquet.Leaf(parquet.DoubleType)
		columns[fmt.Sprint("label", i)] = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
		columns[fmt.Sprint("text", i)] = parquet.Encoded(parquet.Optional(parquet.String()), &parquet.Plain)
	}
	name := filepath.Join(b.TempDir(), "wide.parquet")
	out := must(os.Create(name))
	writer := parquet.NewWriter(out, parquet.NewSchema("wide", columns), parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(100_000))
	random, fields := rand.New(rand.NewPCG(1, 2)), columns.Fields()
	row := make(parquet.Row, len(fields))
	for id := range rows {
		for i, field := range fields {
			var value any
			var defined int
			switch field.Name()[0] {
			case 'i':
				value = int64(id)
			case 'p':
				value = int32(id % partitions)
			case 'c':
				value = random.Int64N(1 << 20)
			case 'd':
				value = random.Float64()
			case 'l':
				value = fmt.Sprint("label-", random.IntN(50))
			case 't':
				if random.IntN(10) > 0 {
					value, defined = fmt.Sprintf("text-%x", random.Uint64()), 1
				}
			}
			row[i] = parquet.ValueOf(value).Level(0, defined, i)
		}
		must(writer.WriteRows([]parquet.Row{row}))
	}
	if err := errors.Join(writer.Close(), out.Close()); err != nil {
		b.Fatal(err)
	}
	file := must(OpenFile(name))
	b.Cleanup(func() { _ = file.Close() })
	return file
}

func appendFile(b *testing.B, file *File, partitions int) {
	b.Helper()
	settings := properties{}
	if partitions > 1 {
		settings = partitionedBy("part")
	}
	to := destinationLike(b, file.file.Schema(), settings.with("table.recordkey.fields", "id"))
	w := must(newWriter(b.Context(), to))
	if err := w.WriteFile(file); err != nil {
		b.Fatal(err)
	}
	finish(b, w)
}

// copyFile reads and writes rows with parquet-go alone, in batches of the given size. It keeps the
// file's encodings and compression, and syncs as the writer does.
func copyFile(b *testing.B, file *File, batch int) {
	b.Helper()
	out := must(os.Create(filepath.Join(b.TempDir(), "copy.parquet")))
	reader, writer := parquet.NewReader(file.file), parquet.NewWriter(out, file.file.Schema())
	rows := make([]parquet.Row, batch)
	for err := error(nil); !errors.Is(err, io.EOF); {
		var count int
		if count, err = reader.ReadRows(rows); err != nil && !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
		must(writer.WriteRows(rows[:count]))
	}
	if err := errors.Join(writer.Close(), out.Sync(), out.Close(), reader.Close()); err != nil {
		b.Fatal(err)
	}
}

// BenchmarkAppendAgainstCopy alternates the three, so that other load on the machine hits all alike.
// The target for x-row-copy is at most 1.5.
func BenchmarkAppendAgainstCopy(b *testing.B) {
	const rows = 300_000
	for _, partitions := range []int{1, 100} {
		b.Run(fmt.Sprint("partitions=", partitions), func(b *testing.B) {
			file := wideFile(b, rows, partitions)
			timed := func(total *float64, work func()) {
				runtime.GC()
				start := time.Now()
				work()
				*total += time.Since(start).Seconds()
			}
			var appending, byRow, byBatch float64
			for b.Loop() {
				timed(&byRow, func() { copyFile(b, file, 1) })
				timed(&byBatch, func() { copyFile(b, file, batchRows) })
				timed(&appending, func() { appendFile(b, file, partitions) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rows*float64(b.N)/appending, "rows/s")
			b.ReportMetric(appending/byRow, "x-row-copy")
			b.ReportMetric(appending/byBatch, "x-batch-copy")
		})
	}
}

// BenchmarkAppendMemory reports the most that any garbage collection found alive.
func BenchmarkAppendMemory(b *testing.B) {
	for _, size := range []struct{ rows, partitions int }{{200_000, 1}, {2_000_000, 1}, {200_000, 100}, {2_000_000, 100}, {200_000, 1000}} {
		b.Run(fmt.Sprintf("rows=%d/partitions=%d", size.rows, size.partitions), func(b *testing.B) {
			file := wideFile(b, size.rows, size.partitions)
			runtime.GC()
			runtime.GC() // the second empties parquet-go's pools
			stop, peak := make(chan struct{}), make(chan uint64)
			go func() { peak <- peakLiveHeap(stop) }()
			for b.Loop() {
				appendFile(b, file, size.partitions)
			}
			close(stop)
			b.ReportMetric(float64(<-peak)/(1<<20), "peak-MiB")
		})
	}
}

func peakLiveHeap(stop <-chan struct{}) (peak uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick := time.Tick(5 * time.Millisecond); ; {
		metrics.Read(live)
		peak = max(peak, live[0].Value.Uint64())
		select {
		case <-tick:
		case <-stop:
			return peak
		}
	}
}
