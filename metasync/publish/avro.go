package publish

import (
	"bytes"
	"cmp"
	_ "embed"
	"io"
	"math"
	"sync"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/ocf"
)

// Hudi's record formats, as the headers of its own files state them.
var (
	//go:embed schemas/commit.avsc
	commitSchema string
	//go:embed schemas/rollback-plan.avsc
	rollbackPlanSchema string
	//go:embed schemas/rollback.avsc
	rollbackSchema string

	commitFormat       = newAvroFormat(commitSchema)
	rollbackPlanFormat = newAvroFormat(rollbackPlanSchema)
	rollbackFormat     = newAvroFormat(rollbackSchema)
)

// avroFormat parses its schema on first use, which spares every command that never publishes.
type avroFormat func() (avro.Schema, error)

func newAvroFormat(schema string) avroFormat {
	return sync.OnceValues(func() (avro.Schema, error) {
		return avro.ParseWithCache(schema, "", &avro.SchemaCache{})
	})
}

// encode returns an uncompressed container file with one record.
func (f avroFormat) encode(record any) ([]byte, error) {
	schema, err := f()
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	encoder, err := ocf.NewEncoderWithSchema(schema, &file, ocf.WithSchemaMarshaler(ocf.FullSchemaMarshaler))
	if err != nil {
		return nil, err
	}
	err = cmp.Or(encoder.Encode(record), encoder.Close())
	return file.Bytes(), err
}

// A wide table's schema is longer than the library's default limit on a string.
var avroReading = avro.Config{MaxByteSliceSize: math.MaxInt32}.Freeze()

// decodeAvro reads a container file's first record. It skips the fields that record lacks.
func decodeAvro(file io.Reader, record any) error {
	decoder, err := ocf.NewDecoder(file, ocf.WithDecoderConfig(avroReading), ocf.WithDecoderSchemaCache(&avro.SchemaCache{}))
	if err != nil {
		return err
	}
	if !decoder.HasNext() {
		return cmp.Or(decoder.Error(), io.ErrUnexpectedEOF)
	}
	return decoder.Decode(record)
}
