package parquet

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
)

type stop struct {
	Name  *string `parquet:"name"`
	Doors []int32 `parquet:"doors,list"`
}

type journey struct {
	City   string             `parquet:"city"`
	Paid   *bool              `parquet:"paid"`
	Km     float64            `parquet:"km"`
	Speed  *float32           `parquet:"speed"`
	Fare   [5]byte            `parquet:"fare,decimal(2:10)"`
	At     time.Time          `parquet:"at,timestamp(microsecond)"`
	Ticket []byte             `parquet:"ticket"`
	Stops  []stop             `parquet:"stops,list"`
	Last   *stop              `parquet:"last"`
	Tolls  map[string]*int64  `parquet:"tolls"`
	Legs   map[string][]int64 `parquet:"legs" parquet-value:",list"`
}

// The first city streams to its file, and the second passes through the spool.
func TestNestedAndNullableColumnsKeepTheirValues(t *testing.T) {
	var rows []journey
	for _, city := range []string{"streamed", "spooled"} {
		rows = append(rows, journey{City: city, At: time.Unix(0, 0)}, journey{
			City: city, Paid: new(true), Km: math.Inf(-1), Speed: new(float32(-1.5)), Fare: [5]byte{0xff, 0xff, 0xff, 0xfe, 1},
			At: time.UnixMicro(-1), Ticket: []byte{0, 0xff},
			Stops: []stop{{}, {Name: new(""), Doors: []int32{-1, 2}}}, Last: &stop{},
			Tolls: map[string]*int64{"none": nil, "some": new(int64(math.MinInt64))}, Legs: map[string][]int64{"a": {1, 2}, "b": {}},
		})
	}
	for name, write := range map[string]func(*Writer) error{
		"Go rows": func(w *Writer) error { return Write(w, rows...) },
		"a file": func(w *Writer) error {
			return w.WriteFile(must(fileOf(encode(rows, parquet.MaxRowsPerRowGroup(3)))))
		},
	} {
		w := writerFor[journey](t, partitionedBy("city"))
		if err := write(w); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(rows, readBack[journey](w, finish(t, w)...), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// converts checks that a row of one type is stored in a table of another as want.
func converts[From, To any](t *testing.T, from From, want To) {
	t.Helper()
	w := writerFor[To](t, nil)
	if diff := cmp.Diff([]To{want}, readBack[To](w, stage(t, w, from)...)); diff != "" {
		t.Errorf("%+v (-want +got):\n%s", from, diff)
	}
}

// refuses checks that a table of type To refuses a row, and says why.
func refuses[To, From any](t *testing.T, from From, want error, reason string) {
	t.Helper()
	if err := Write(writerFor[To](t, nil), from); !errors.Is(err, want) || !strings.Contains(err.Error(), reason) {
		t.Errorf("%+v: got %v, want %v with %q", from, err, want, reason)
	}
}

type (
	of[T any] struct{ V T }
	list      struct {
		V []int64 `parquet:",list"`
	}
	millis struct {
		V int64 `parquet:",timestamp(millisecond)"`
	}
	micros struct {
		V int64 `parquet:",timestamp(microsecond)"`
	}
	wallClock struct {
		V int64 `parquet:",timestamp(microsecond:local)"`
	}
	cents struct {
		V int32 `parquet:",decimal(2:4)"`
	}
	manyCents struct {
		V [3]byte `parquet:",decimal(2:6)"`
	}
	mills struct {
		V int32 `parquet:",decimal(3:4)"`
	}
)

func TestOtherSpellingsOfAValueAreConverted(t *testing.T) {
	id := uuid.MustParse("00112233-4455-6677-8899-aabbccddeeff")
	converts(t, of[int8]{-1}, of[int64]{-1})
	converts(t, of[uint32]{math.MaxUint32}, of[int64]{math.MaxUint32})
	converts(t, of[float32]{0.5}, of[float64]{0.5})
	converts(t, of[int64]{7}, of[*int64]{new(int64(7))})
	converts(t, of[*int64]{new(int64(7))}, of[int64]{7})
	converts(t, of[uuid.UUID]{id}, of[string]{id.String()})
	converts(t, of[[2]byte]{[2]byte{1, 2}}, of[[]byte]{[]byte{1, 2}})
	converts(t, of[[]int32]{[]int32{1, 2}}, list{[]int64{1, 2}})
	converts(t, millis{-1}, micros{-1000})
	converts(t, wallClock{7}, micros{7})
	converts(t, of[time.Time]{time.Unix(1, 2000)}, micros{1_000_002})
	converts(t, of[deprecated.Int96]{deprecated.Int96{3000, 0, 2440587}}, micros{-86_400_000_000 + 3})
	converts(t, cents{-2}, manyCents{[3]byte{0xff, 0xff, 0xfe}})
	converts(t, cents{9999}, manyCents{[3]byte{0, 0x27, 0x0f}})
	converts(t, struct {
		Meta string `parquet:"_hoodie_record_key"`
		City string `parquet:"CITY"`
		ID   int64  `parquet:"Id"`
	}{"stale", "Oslo", 7}, trip{7, new("Oslo")})
}

func TestValuesThatWouldChangeAreRefused(t *testing.T) {
	refuses[micros](t, of[time.Time]{time.Unix(1, 1)}, ErrBadRow, `row 1: column "V": the timestamp is finer`)
	refuses[micros](t, millis{math.MaxInt64}, ErrBadRow, "out of range")
	refuses[cents](t, cents{10000}, ErrBadRow, "too many digits for decimal(4,2)")
	refuses[cents](t, cents{-10000}, ErrBadRow, "too many digits")
	refuses[cents](t, cents{1 << 16}, ErrBadRow, "too many digits")
	refuses[of[int64]](t, of[*int64]{}, ErrBadRow, "null")
	refuses[of[stop]](t, of[*stop]{}, ErrBadRow, "null")
	refuses[of[string]](t, of[string]{"caf\xe9"}, ErrBadRow, "not UTF-8")
}

func TestMismatchNamesEveryColumn(t *testing.T) {
	refuses[trip](t, struct{ ID, Town string }{}, ErrSchemaMismatch,
		`column "id" is string, but the table has long; column "city" is missing; column "Town" is not in the table`)
	refuses[of[int32]](t, of[int64]{}, ErrSchemaMismatch, "is long, but the table has int")
	refuses[of[of[bool]]](t, of[of[[]bool]]{}, ErrSchemaMismatch, `"V.V" is list of boolean, but the table has boolean`)
	refuses[cents](t, mills{}, ErrSchemaMismatch, "is decimal(4,3), but the table has decimal(4,2)")
	refuses[trip](t, of[map[int32]bool]{}, ErrUnsupportedColumn, "string keys")
	refuses[trip](t, 7, ErrUnsupportedColumn, "int")
}

func TestFileThatIsNotWholeParquetIsRefused(t *testing.T) {
	whole := encode(trips(100, 3))
	for want, contents := range map[string][]byte{
		"it is empty":                  nil,
		`does not start with "PAR1"`:   []byte("id,city\n1,Oslo\n2,Bergen\n"),
		"cut short":                    whole[:len(whole)-1],
		"cut short, or still being":    whole[:4],
		"its footer is damaged":        slices.Concat(whole[:20], whole[len(whole)-20:]),
		"it is encrypted; decrypt it ": []byte("PARE............PARE"),
	} {
		if _, err := fileOf(contents); !errors.Is(err, ErrBadFile) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := OpenFile(t.TempDir()); !errors.Is(err, ErrBadFile) || !strings.Contains(err.Error(), "folder") {
		t.Errorf("a folder: got %v, want it named as one", err)
	}
}

// Pages carry checksums here, so damage before the footer either does no harm or is noticed.
func TestDamagedFileNeverGivesOtherRows(t *testing.T) {
	rows := trips(40, 3)
	whole := encode(rows, parquet.Compression(&parquet.Snappy))
	columns := must(fileOf(whole)).file.Metadata().RowGroups[0].Columns
	last := columns[len(columns)-1].MetaData
	to, refused := destinationLike(t, parquet.SchemaOf(trip{}), nil), 0
	for at := range last.DataPageOffset + last.TotalCompressedSize {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 0x55
		w := writerTo(t, to)
		file, err := fileOf(damaged)
		if err == nil {
			err = w.WriteFile(file)
		}
		if err != nil {
			refused++
		} else if diff := cmp.Diff(rows, readBack[trip](w, finish(t, w)...)); diff != "" {
			t.Errorf("damage at byte %d went unnoticed (-want +got):\n%s", at, diff)
		}
		w.discard()
	}
	if refused == 0 {
		t.Error("no damage was noticed at all")
	}
}

// Stock Hudi makes tables with types that Tideline would not choose.
func TestTypesOfStockTables(t *testing.T) {
	type row struct {
		Local int64   `parquet:"local,timestamp(millisecond:local)"`
		Price []byte  `parquet:"price,decimal(2:4)"`
		Hash  [2]byte `parquet:"hash"`
	}
	to := destinationLike(t, parquet.SchemaOf(trip{}), nil)
	to.schema = `{"type":"record","name":"row","fields":[
		{"name":"local","type":{"type":"long","logicalType":"local-timestamp-millis"}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}},
		{"name":"hash","type":{"type":"fixed","name":"hash","size":2}}]}`
	w, want := writerTo(t, to), []row{{7, []byte{0xff, 0x01}, [2]byte{1, 2}}}
	if diff := cmp.Diff(want, readBack[row](w, stage(t, w, want...)...)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	err := Write(writerTo(t, to), struct{ Local time.Time }{})
	if want := "is timestamp with time zone, but the table has timestamp without"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}
