package parquet

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// spoolBytes is how much of the spool stays in memory.
const spoolBytes = 8 << 20

// spool groups rows by partition, in fixed memory plus a few words for each partition.
//
// Rows collect in one buffer, each linked to the next of its partition. A full buffer is written to
// a temporary file as one chunk per partition, each linked to that partition's chunk before. So
// nothing is sorted or merged, and every byte is written and read once.
type spool struct {
	limit      int
	partitions map[string]*spooled
	order      []*spooled // as first seen
	buffered   []*spooled // those with rows in the buffer
	buffer     []byte
	file       *os.File
	out        *bufio.Writer
	size       int64
}

type spooled struct {
	partition   string
	first, last int // rows in the buffer
	bytes       int // their size
	newest      chunk
}

// chunk is a run of rows in the file. The one before it is described just ahead of its offset.
type chunk struct{ Offset, Size int64 }

const (
	chunkHeader = 16
	rowHeader   = 8 // the offset of the partition's next row in the buffer, then this row's size
)

var native = binary.NativeEndian

func (s *spool) has(partition []byte) bool { return s.partitions[string(partition)] != nil }

func (s *spool) add(partition []byte, row parquet.Row) error {
	p := s.partitions[string(partition)]
	if p == nil {
		if s.partitions == nil {
			s.partitions = map[string]*spooled{}
		}
		p = &spooled{partition: string(partition)}
		s.partitions[p.partition] = p
		s.order = append(s.order, p)
	}

	start := len(s.buffer)
	s.buffer = appendRow(native.AppendUint64(s.buffer, 0), row)
	size := len(s.buffer) - start
	native.PutUint32(s.buffer[start+4:], uint32(size))
	if p.bytes == 0 {
		p.first = start
		s.buffered = append(s.buffered, p)
	} else {
		native.PutUint32(s.buffer[p.last:], uint32(start))
	}
	p.last, p.bytes = start, p.bytes+size

	if len(s.buffer) < s.limit {
		return nil
	}
	return s.spill()
}

// bufferedRows yields a partition's rows in the buffer, with their headers.
func (s *spool) bufferedRows(p *spooled, yield func([]byte)) {
	for at, left := p.first, p.bytes; left > 0; at = int(native.Uint32(s.buffer[at:])) {
		size := int(native.Uint32(s.buffer[at+4:]))
		yield(s.buffer[at : at+size])
		left -= size
	}
}

func (s *spool) spill() error {
	if s.file == nil {
		file, err := os.CreateTemp("", "tideline-spool-")
		if err != nil {
			return spoolError(err)
		}
		s.file, s.out = file, bufio.NewWriterSize(file, 256<<10)
		_ = os.Remove(file.Name()) // now even a killed process leaves nothing behind
	}
	// The bufio.Writer keeps its first error for Flush.
	for _, p := range s.buffered {
		_ = binary.Write(s.out, native, p.newest)
		s.bufferedRows(p, func(row []byte) { _, _ = s.out.Write(row) })
		p.newest = chunk{Offset: s.size + chunkHeader, Size: int64(p.bytes)}
		s.size += chunkHeader + p.newest.Size
		p.bytes = 0
	}
	s.buffer, s.buffered = s.buffer[:0], s.buffered[:0]
	return spoolError(s.out.Flush())
}

// drain hands over all rows, partition by partition and in their order, decoding them into batch.
func (s *spool) drain(batch []parquet.Row, write func(partition string, rows []parquet.Row) error) error {
	var encoded []byte
	for _, p := range s.order {
		writeEncoded := func() error {
			for rest := encoded; len(rest) > 0; {
				count := 0
				for ; count < len(batch) && len(rest) > 0; count++ {
					size := native.Uint32(rest[4:])
					batch[count], rest = decodeRow(batch[count][:0], rest[rowHeader:size]), rest[size:]
				}
				if err := write(p.partition, batch[:count]); err != nil {
					return err
				}
			}
			return nil
		}

		chunks, err := s.chunksOf(p)
		if err != nil {
			return err
		}
		for _, c := range slices.Backward(chunks) {
			encoded = slices.Grow(encoded[:0], int(c.Size))[:c.Size]
			if _, err := s.file.ReadAt(encoded, c.Offset); err != nil {
				return spoolError(err)
			}
			if err := writeEncoded(); err != nil {
				return err
			}
		}
		encoded = encoded[:0]
		s.bufferedRows(p, func(row []byte) { encoded = append(encoded, row...) })
		if err := writeEncoded(); err != nil {
			return err
		}
	}
	return nil
}

// chunksOf lists a partition's chunks, newest first.
func (s *spool) chunksOf(p *spooled) ([]chunk, error) {
	var chunks []chunk
	var header [chunkHeader]byte
	for c := p.newest; c.Size > 0; c = (chunk{int64(native.Uint64(header[:])), int64(native.Uint64(header[8:]))}) {
		chunks = append(chunks, c)
		if _, err := s.file.ReadAt(header[:], c.Offset-chunkHeader); err != nil {
			return nil, spoolError(err)
		}
	}
	return chunks, nil
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // its contents are no longer wanted
	}
	*s = spool{}
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("grouping rows by partition needs about their uncompressed size in %s (set TMPDIR to use another folder): %w", os.TempDir(), err)
}
