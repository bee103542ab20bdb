package parquet

import (
	"math"

	"github.com/parquet-go/parquet-go"
)

// appendRow writes each value as its kind, its two levels and its contents. Its column goes without
// saying: the next one starts wherever the repetition level is zero.
func appendRow(encoded []byte, row parquet.Row) []byte {
	for i := range row {
		value := &row[i]
		kind := value.Kind()
		encoded = append(encoded, byte(kind), byte(value.RepetitionLevel()), byte(value.DefinitionLevel()))
		switch kind {
		case parquet.Boolean, parquet.Int32, parquet.Float:
			encoded = native.AppendUint32(encoded, value.Uint32())
		case parquet.Int64, parquet.Double:
			encoded = native.AppendUint64(encoded, value.Uint64())
		case parquet.ByteArray, parquet.FixedLenByteArray:
			contents := value.ByteArray()
			encoded = append(native.AppendUint32(encoded, uint32(len(contents))), contents...)
		}
	}
	return encoded
}

// decodeRow reverses appendRow. The values point into encoded.
func decodeRow(row parquet.Row, encoded []byte) parquet.Row {
	for column := -1; len(encoded) > 0; {
		kind, repetition, definition, contents := parquet.Kind(encoded[0]), int(encoded[1]), int(encoded[2]), encoded[3:]
		row = append(row, parquet.Value{})
		value := &row[len(row)-1]
		var size uint32
		switch kind {
		case parquet.Boolean:
			*value, size = parquet.BooleanValue(native.Uint32(contents) != 0), 4
		case parquet.Int32:
			*value, size = parquet.Int32Value(int32(native.Uint32(contents))), 4
		case parquet.Float:
			*value, size = parquet.FloatValue(math.Float32frombits(native.Uint32(contents))), 4
		case parquet.Int64:
			*value, size = parquet.Int64Value(int64(native.Uint64(contents))), 8
		case parquet.Double:
			*value, size = parquet.DoubleValue(math.Float64frombits(native.Uint64(contents))), 8
		case parquet.ByteArray:
			size = 4 + native.Uint32(contents)
			*value = parquet.ByteArrayValue(contents[4:size])
		case parquet.FixedLenByteArray:
			size = 4 + native.Uint32(contents)
			*value = parquet.FixedLenByteArrayValue(contents[4:size])
		}
		if repetition == 0 {
			column++
		}
		value.SetRepetitionLevel(repetition)
		value.SetDefinitionLevel(definition)
		value.SetColumnIndex(column)
		encoded = contents[size:]
	}
	return row
}
