package parquet

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
)

// The expected paths follow Hudi's KeyGenUtils and PartitionPathEncodeUtils.
func TestPartitionValueStaysAValue(t *testing.T) {
	created, plain := partitionedBy("city"), properties{"table.partition.fields": "city"}
	const refused = ""
	for _, c := range []struct {
		settings properties
		city     *string
		want     string
	}{
		{created, new("../../etc"), "city=..%2F..%2Fetc"},
		{created, new(".."), "city=.."},
		{created, new(".hoodie"), "city=.hoodie"},
		{created, new("東京 São Paulo"), "city=東京 São Paulo"},
		{created, new("a=b%2F\\:\n\x00"), "city=a%3Db%252F%5C%3A%0A%00"},
		{created, new(""), "city=__HIVE_DEFAULT_PARTITION__"},
		{created, nil, "city=__HIVE_DEFAULT_PARTITION__"},
		{created, new(strings.Repeat("/", 84)), refused},
		{plain, new("2026/01/02"), "2026/01/02"},
		{plain, nil, "__HIVE_DEFAULT_PARTITION__"},
		{plain, new(".."), refused},
		{plain, new("a/../../b"), refused},
		{plain, new("/etc"), refused},
		{plain, new("a/"), refused},
		{plain, new(".hoodie"), refused},
		{plain, new("a\nb"), refused},
		{plain, new(strings.Repeat("a/", 400) + "a"), refused},
	} {
		w := writerFor[trip](t, c.settings)
		err := Write(w, trip{City: c.city})
		if c.want == refused {
			if !errors.Is(err, ErrBadRow) {
				t.Errorf("%q: got %v, want %v", *c.city, err, ErrBadRow)
			}
			continue
		}
		files := finish(t, w)
		if got := readBack[meta](w, files...)[0].Partition; got != c.want || files[0].Partition != c.want {
			t.Errorf("got the partition %q and the meta column %q, want %q", files[0].Partition, got, c.want)
		}
		if got := readBack[trip](w, files...)[0].City; (got == nil) != (c.city == nil) || got != nil && *got != *c.city {
			t.Errorf("partition %q: the value was changed", c.want)
		}
	}
}

func TestPartitionNeverHidesAnother(t *testing.T) {
	for name, c := range map[string]struct {
		existing string
		cities   []string
		ok       bool
	}{
		"side by side":           {"a/b", []string{"a/b", "a/c", "d"}, true},
		"inside an existing one": {"a", []string{"a/b/c"}, false},
		"around an existing one": {"a/b", []string{"a"}, false},
		"inside a new one":       {"z", []string{"a", "a/b"}, false},
		"around a new one":       {"z", []string{"a/b", "a"}, false},
	} {
		w := writerFor[trip](t, properties{"table.partition.fields": "city"})
		folder := w.to.table.Join(c.existing).Path
		if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, partitionMarker), nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		var err error
		for _, city := range c.cities {
			err = Write(w, trip{City: &city})
		}
		if c.ok && err != nil || !c.ok && !errors.Is(err, ErrBadRow) {
			t.Errorf("%s: got %v, want success to be %v", name, err, c.ok)
		}
	}
}

type order struct {
	Tags  []string  `parquet:"tags,list"`
	ID    int32     `parquet:"id"`
	Big   uint64    `parquet:"big"`
	Whole int64     `parquet:"whole,decimal(0:12)"`
	Day   int32     `parquet:"day,date"`
	Paid  bool      `parquet:"paid"`
	Note  *string   `parquet:"note"`
	At    time.Time `parquet:"at,timestamp(microsecond)"`
	Buyer struct {
		Name string `parquet:"name"`
	} `parquet:"buyer"`
}

func TestKeysAreSpelledAsHudiSpellsThem(t *testing.T) {
	row := order{Tags: []string{"a", "b", "c"}, ID: -7, Big: 1<<64 - 1, Whole: -12, Day: 19724, Paid: true}
	for _, c := range []struct{ generator, version, keyFields, partitionFields, key, partition string }{
		{"SIMPLE", "8", "id", "day", "-7", "2024-01-02"},
		{"SIMPLE", "8", "big", "paid", "18446744073709551615", "true"},
		{"NON_PARTITION", "8", "whole", "", "-12", ""},
		{"NON_PARTITION", "8", "id, note,buyer.name", "", "id:-7,note:__null__,buyer.name:__empty__", ""},
		{"COMPLEX", "8", "id,paid", "day,note", "id:-7,paid:true", "2024-01-02/__HIVE_DEFAULT_PARTITION__"},
		{"COMPLEX", "9", "id", "day,paid", "id:-7", "2024-01-02/true"},
		{"SIMPLE", "6", "", "id", instant + "_3_0", "-7"},
	} {
		w := writerFor[order](t, properties{
			"table.keygenerator.type": c.generator, "table.version": c.version,
			"table.recordkey.fields": c.keyFields, "table.partition.fields": c.partitionFields,
		})
		if got := readBack[meta](w, stage(t, w, row)...)[0]; got.Key != c.key || got.Partition != c.partition {
			t.Errorf("%+v: got the key %q in partition %q", c, got.Key, got.Partition)
		}
	}
}

func TestKeysThatHudiSpellsInSeveralWaysAreRefused(t *testing.T) {
	for want, settings := range map[string]properties{
		"TimestampBasedKeyGenerator":       {"table.keygenerator.class": "org.apache.hudi.keygen.TimestampBasedKeyGenerator"},
		"use table version 9":              {"table.keygenerator.type": "COMPLEX", "table.version": "8", "table.recordkey.fields": "id"},
		`"at" is timestamp with time zone`: {"table.partition.fields": "at"},
		`"tags" is list of string`:         {"table.recordkey.fields": "tags"},
		`no record key column "uuid"`:      {"table.recordkey.fields": "uuid"},
	} {
		_, err := newWriter(t.Context(), destinationLike(t, parquet.SchemaOf(order{}), settings))
		if !errors.Is(err, ErrUnsupportedKeys) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
