package parquet

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tideline/tideline/executor"
)

func TestDefineSpellsColumnsAsTheSchemaDoes(t *testing.T) {
	got := must(Define[order](executor.Definition{Name: "orders", Key: []string{" ID", "Buyer.NAME", ""}, PartitionBy: []string{"Day"}}))
	if !slices.Equal(got.Key, []string{"id", "buyer.name"}) || !slices.Equal(got.PartitionBy, []string{"day"}) {
		t.Errorf("got the key %q and the partitions %q", got.Key, got.PartitionBy)
	}
}

func TestDefineRefusesATableThatCouldNotBeWritten(t *testing.T) {
	_, err := must(fileOf(encode(trips(1, 1)))).Define(executor.Definition{Name: "trips", PartitionBy: []string{"town"}})
	if want := `no partition column "town"; the columns are id, city`; !errors.Is(err, ErrUnsupportedKeys) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestTimestampWithoutZoneIsDefinedInUTC(t *testing.T) {
	file := must(fileOf(encode([]wallClock{{7}})))
	defined := must(file.Define(executor.Definition{Name: "clocks"}))
	if zoneless := file.ZonelessTimestamps(); !strings.Contains(defined.Schema, `"timestamp-micros"`) || !slices.Equal(zoneless, []string{"V"}) {
		t.Errorf("got the schema %s, and %q as without a zone", defined.Schema, zoneless)
	}
}
