package schema_test

import (
	"testing"

	"github.com/tideline/tideline/executor/parquet/internal/schema"
)

func FuzzAvro(f *testing.F) {
	f.Add(`{"type": "record", "name": "trip", "fields": [{"name": "id", "type": "long"},
		{"name": "stops", "type": ["null", {"type": "array", "items": {"type": "map", "values": "string"}}]}]}`)
	f.Add(`{"type": "record", "name": "node", "fields": [{"name": "next", "type": ["null", "node"]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		row, err := schema.ParseAvro(text)
		if err != nil {
			return
		}
		written, err := row.Avro("t")
		if err != nil {
			return
		}
		if again, err := schema.ParseAvro(written); err != nil || len(again.Children) != len(row.Children) {
			t.Errorf("%s was written as %s, which reads as %+v, with error %v", text, written, again, err)
		}
	})
}
