package schema

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"github.com/x448/float16"
)

// converter gives a value that is not null the table's form. Any new bytes are appended to scratch.
type converter func(value *parquet.Value, scratch *[]byte) error

var errTimestampRange = errors.New("the timestamp is out of range")

// converterFor reports whether a leaf can fill the table's. A nil converter keeps values as they are.
func converterFor(to, from Type) (converter, bool) {
	switch [2]Kind{from.Kind, to.Kind} {
	case [2]Kind{Boolean, Boolean}, [2]Kind{Int, Int}, [2]Kind{Double, Double}, [2]Kind{Date, Date}:
		return nil, true
	case [2]Kind{Int, Long}:
		return always(func(v parquet.Value) parquet.Value { return parquet.Int64Value(int64(v.Int32())) }), true
	case [2]Kind{Long, Long}:
		if from.stored.Kind() == parquet.Int32 {
			return always(func(v parquet.Value) parquet.Value { return parquet.Int64Value(int64(v.Uint32())) }), true
		}
		return nil, true
	case [2]Kind{Float, Float}:
		if from.stored.Kind() == parquet.Float {
			return nil, true
		}
		return always(func(v parquet.Value) parquet.Value { return parquet.FloatValue(floatOf(v)) }), true
	case [2]Kind{Float, Double}:
		return always(func(v parquet.Value) parquet.Value { return parquet.DoubleValue(float64(floatOf(v))) }), true
	case [2]Kind{String, String}:
		if from.stored.Kind() == parquet.FixedLenByteArray {
			return spellUUID, true
		}
		return checkText, true
	case [2]Kind{Bytes, Bytes}:
		return always(func(v parquet.Value) parquet.Value { return parquet.ByteArrayValue(v.ByteArray()) }), true
	case [2]Kind{Bytes, Fixed}:
		return toFixed(to.Size), true
	case [2]Kind{Decimal, Decimal}:
		return toDecimal(to, from), from.Scale == to.Scale && from.Precision <= to.Precision
	case [2]Kind{Timestamp, Timestamp}:
		// A clock's reading is kept as that reading in UTC, but a moment has no one reading.
		// INT96 does not record which of the two it is.
		return toTimestamp(to.Unit, from.stored), from.Local || !to.Local || from.stored.Kind() == parquet.Int96
	default:
		return nil, false
	}
}

func always(convert func(parquet.Value) parquet.Value) converter {
	return func(v *parquet.Value, _ *[]byte) error {
		*v = convert(*v)
		return nil
	}
}

func floatOf(v parquet.Value) float32 {
	if v.Kind() == parquet.FixedLenByteArray {
		return float16.Frombits(binary.LittleEndian.Uint16(v.ByteArray())).Float32()
	}
	return v.Float()
}

// checkText matters because Arrow's readers refuse a whole file over one bad string.
func checkText(v *parquet.Value, _ *[]byte) error {
	if !utf8.Valid(v.ByteArray()) {
		return fmt.Errorf("the string %.40q is not UTF-8", v.ByteArray())
	}
	return nil
}

func spellUUID(v *parquet.Value, _ *[]byte) error {
	id, err := uuid.FromBytes(v.ByteArray())
	*v = parquet.ByteArrayValue([]byte(id.String()))
	return err
}

func toFixed(size int) converter {
	return func(v *parquet.Value, _ *[]byte) error {
		if len(v.ByteArray()) != size {
			return fmt.Errorf("the value has %d bytes, and the table takes exactly %d", len(v.ByteArray()), size)
		}
		*v = parquet.FixedLenByteArrayValue(v.ByteArray())
		return nil
	}
}

// toDecimal writes the unscaled number in big-endian two's complement, at the table's width.
func toDecimal(to, from Type) converter {
	_, unsigned := annotationOf(from.stored).(*format.IntType)
	size := max(to.Size, decimal(to.Precision, 0).Size)
	limit := powerOfTen(to.Precision)
	tooHigh := limit.FillBytes(make([]byte, size))
	tooLow := limit.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*size)), limit).FillBytes(make([]byte, size))

	return func(v *parquet.Value, scratch *[]byte) error {
		var integer [9]byte // the first stays zero, and is the sign of an unsigned number
		number := integer[1:]
		switch {
		case unsigned:
			binary.BigEndian.PutUint64(number, v.Uint64())
			number = integer[:]
		case v.Kind() == parquet.Int32:
			binary.BigEndian.PutUint64(number, uint64(v.Int32()))
		case v.Kind() == parquet.Int64:
			binary.BigEndian.PutUint64(number, uint64(v.Int64()))
		default:
			number = v.ByteArray()
		}

		start := len(*scratch)
		var fits bool
		*scratch, fits = appendResized(*scratch, number, size)
		resized := (*scratch)[start:]
		// Read as unsigned, the numbers with too many digits lie between the two limits.
		if !fits || bytes.Compare(resized, tooHigh) >= 0 && bytes.Compare(resized, tooLow) <= 0 {
			return fmt.Errorf("the value has too many digits for %s", to)
		}
		if to.Size == 0 {
			*v = parquet.ByteArrayValue(resized)
		} else {
			*v = parquet.FixedLenByteArrayValue(resized)
		}
		return nil
	}
}

// appendResized adds or drops sign bytes, and reports whether the number is still the same.
func appendResized(to, number []byte, size int) ([]byte, bool) {
	var sign byte
	if len(number) > 0 && number[0] >= 0x80 {
		sign = 0xff
	}
	for ; len(number) > size; number = number[1:] {
		if number[0] != sign || (number[1]^sign) >= 0x80 {
			return to, false
		}
	}
	for range size - len(number) {
		to = append(to, sign)
	}
	return append(to, number...), true
}

func toTimestamp(unit time.Duration, stored parquet.Type) converter {
	annotation, ok := annotationOf(stored).(*format.TimestampType)
	if !ok {
		return fromInt96(unit)
	}
	from := time.Nanosecond
	switch annotation.Unit.Value.(type) {
	case *format.MilliSeconds:
		from = time.Millisecond
	case *format.MicroSeconds:
		from = time.Microsecond
	}
	if from == unit {
		return nil
	}
	return func(v *parquet.Value, _ *[]byte) error {
		count, err := rescale(v.Int64(), from, unit)
		*v = parquet.Int64Value(count)
		return err
	}
}

// fromInt96 reads the nanoseconds of a day, then the Julian day.
func fromInt96(unit time.Duration) converter {
	const day, julianDayOfEpoch = 24 * time.Hour, 2440588
	return func(v *parquet.Value, _ *[]byte) error {
		words := v.Int96()
		midnight, dayErr := rescale(int64(int32(words[2]))-julianDayOfEpoch, day, unit)
		sinceMidnight, timeErr := rescale(int64(words[1])<<32|int64(words[0]), time.Nanosecond, unit)
		*v = parquet.Int64Value(midnight + sinceMidnight)
		return errors.Join(dayErr, timeErr)
	}
}

func rescale(count int64, from, to time.Duration) (int64, error) {
	if from > to {
		factor := int64(from / to)
		if count > math.MaxInt64/factor || count < math.MinInt64/factor {
			return 0, errTimestampRange
		}
		return count * factor, nil
	}
	if count%int64(to/from) != 0 {
		return 0, fmt.Errorf("the timestamp is finer than the %s that the table keeps; round or truncate it first", to)
	}
	return count / int64(to/from), nil
}
