package details

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
)

const (
	avroMagic = "Obj\x01"
	// maxDepth and maxGrowth are far past any record of Hudi's. They end the walk of a damaged one.
	maxDepth  = 100
	maxGrowth = 100
)

// avroToJSON converts the first record of a container file, which is the only one that Hudi writes.
// ocf.Decoder would allocate whatever a damaged length asks for, and lose the order of fields.
func avroToJSON(file []byte) ([]byte, error) {
	config := avro.Config{MaxByteSliceSize: len(file)}.Freeze()
	in := avro.NewReader(bytes.NewReader(file), 4096, avro.WithReaderConfig(config))
	var header ocf.Header
	if in.ReadVal(ocf.HeaderSchema, &header); in.Error != nil {
		return nil, in.Error
	}
	if codec := string(header.Meta["avro.codec"]); codec != "" && codec != string(ocf.Null) {
		return nil, fmt.Errorf("it is compressed with %q, which Hudi does not write", codec)
	}
	schema, err := avro.ParseBytesWithCache(header.Meta["avro.schema"], "", &avro.SchemaCache{})
	if err != nil {
		return nil, err
	}
	if records, _ := in.ReadLong(), in.ReadLong(); records < 1 || !bytes.HasSuffix(file, header.Sync[:]) {
		return nil, errors.New("it ends before its record does")
	}
	t := transcoder{in: in, limit: maxGrowth * len(file)}
	t.value(schema, 0)
	return t.out, in.Error
}

// transcoder writes JSON as it reads Avro. Its first error is kept in in.Error.
type transcoder struct {
	in    *avro.Reader
	out   []byte
	limit int
}

func (t *transcoder) value(schema avro.Schema, depth int) {
	if depth > maxDepth || len(t.out) > t.limit {
		t.in.ReportError("decode", "the record does not end")
	}
	if t.in.Error != nil {
		return
	}
	switch schema := schema.(type) {
	case *avro.RefSchema:
		t.value(schema.Schema(), depth)
	case *avro.UnionSchema:
		if branch := t.in.ReadLong(); 0 <= branch && branch < int64(len(schema.Types())) {
			t.value(schema.Types()[branch], depth)
		} else {
			t.in.ReportError("decode", "unknown branch of a union")
		}
	case *avro.RecordSchema:
		t.out = append(t.out, '{')
		for _, field := range schema.Fields() {
			t.member(field.Name(), field.Type(), depth)
		}
		t.end('}')
	case *avro.MapSchema:
		t.out = append(t.out, '{')
		t.each(func() { t.member(t.in.ReadString(), schema.Values(), depth) })
		t.end('}')
	case *avro.ArraySchema:
		t.out = append(t.out, '[')
		t.each(func() {
			t.value(schema.Items(), depth+1)
			t.out = append(t.out, ',')
		})
		t.end(']')
	case *avro.NullSchema:
		t.out = append(t.out, "null"...)
	case *avro.FixedSchema:
		if schema.Size() < 0 || schema.Size() > t.limit/maxGrowth {
			t.in.ReportError("decode", "a fixed value is larger than the file")
			return
		}
		t.scalar(t.in.ReadNext(schema))
	default:
		t.scalar(t.in.ReadNext(schema))
	}
}

func (t *transcoder) member(name string, schema avro.Schema, depth int) {
	t.scalar(name)
	t.out = append(t.out, ':')
	t.value(schema, depth+1)
	t.out = append(t.out, ',')
}

// each reads the items of an array or a map. Unlike the library's own loop, it stops at an error.
func (t *transcoder) each(item func()) {
	for count, _ := t.in.ReadBlockHeader(); count != 0 && t.in.Error == nil; count, _ = t.in.ReadBlockHeader() {
		for ; count > 0 && t.in.Error == nil; count-- {
			item()
		}
	}
}

func (t *transcoder) end(bracket byte) {
	t.out = append(bytes.TrimSuffix(t.out, []byte{','}), bracket)
}

func (t *transcoder) scalar(value any) {
	if number, ok := value.(float64); ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
		value = fmt.Sprint(number) // a plan's metrics can be these, which JSON lacks
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		t.in.ReportError("decode", err.Error())
	}
	t.out = append(t.out, encoded...)
}
