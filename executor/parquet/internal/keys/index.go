package keys

import (
	"encoding/base64"
	"encoding/binary"
)

// A file of up to exactKeys keys gets a filter of its own size, with Hudi's default of one false
// positive in a billion. A larger one gets a fixed size, a little above that of Hudi's largest,
// so that neither memory nor the footer grows further.
const (
	exactKeys       = 60_000
	exactBytes      = 4 << 20
	exactBitsPerKey = 44
	exactHashes     = 30
	largeBits       = 6_000_000
	largeHashes     = 7
)

// Index collects one file's record keys for its footer. The zero value is ready.
type Index struct {
	lowest, highest []byte
	held            []byte // keys wait here until their number is known, or too great
	ends            []int
	large           *bloomFilter
}

// Add notes a key, which is never empty.
func (x *Index) Add(key []byte) {
	if len(x.lowest) == 0 || javaLess(key, x.lowest) {
		x.lowest = append(x.lowest[:0], key...)
	}
	if javaLess(x.highest, key) {
		x.highest = append(x.highest[:0], key...)
	}
	if x.large != nil {
		x.large.add(key)
		return
	}
	x.held = append(x.held, key...)
	x.ends = append(x.ends, len(x.held))
	if len(x.ends) > exactKeys || len(x.held) > exactBytes {
		x.large = x.filterOfHeld(largeBits, largeHashes)
	}
}

// Finish returns the footer's entries, and empties the index for the next file.
func (x *Index) Finish() map[string]string {
	filter := x.large
	if filter == nil {
		filter = x.filterOfHeld(max(len(x.ends), 100)*exactBitsPerKey, exactHashes)
	}
	footer := map[string]string{
		"hoodie_min_record_key":         string(x.lowest),
		"hoodie_max_record_key":         string(x.highest),
		"hoodie_bloom_filter_type_code": "SIMPLE",
		"org.apache.hudi.bloomfilter":   base64.StdEncoding.EncodeToString(filter.bytes()),
	}
	*x = Index{held: x.held[:0], ends: x.ends[:0]}
	return footer
}

func (x *Index) filterOfHeld(size, hashes int) *bloomFilter {
	filter, start := newBloomFilter(size, hashes), 0
	for _, end := range x.ends {
		filter.add(x.held[start:end])
		start = end
	}
	return filter
}

// javaLess orders UTF-8 text as Java orders strings, by UTF-16 units. That differs from byte order
// in one way: characters beyond U+FFFF (first byte 0xF0 and up) come before U+E000 (0xEE, 0xEF).
func javaLess(a, b []byte) bool {
	for i := range min(len(a), len(b)) {
		if x, y := a[i], b[i]; x != y {
			if x >= 0xee && y >= 0xee && (x >= 0xf0) != (y >= 0xf0) {
				return x > y
			}
			return x < y
		}
	}
	return len(a) < len(b)
}

// bloomFilter is the filter of Hudi's SimpleBloomFilter, which has it from Hadoop.
type bloomFilter struct {
	size, hashes int32
	bits         []byte
}

func newBloomFilter(size, hashes int) *bloomFilter {
	return &bloomFilter{size: int32(size), hashes: int32(hashes), bits: make([]byte, (size+7)/8)}
}

// add seeds each hash with the one before.
func (f *bloomFilter) add(key []byte) {
	var hash uint32
	for range f.hashes {
		hash = murmur(key, hash)
		bit := int32(hash) % f.size
		bit = max(bit, -bit)
		f.bits[bit/8] |= 1 << (bit % 8)
	}
}

func (f *bloomFilter) bytes() []byte {
	const version, murmurHash = 0xffffffff, 1
	header := binary.BigEndian.AppendUint32(nil, version)
	header = binary.BigEndian.AppendUint32(header, uint32(f.hashes))
	header = binary.BigEndian.AppendUint32(append(header, murmurHash), uint32(f.size))
	return append(header, f.bits...)
}

// murmur is Hadoop's MurmurHash2. No library's will do: this one takes the last bytes in reverse
// order, and as signed.
func murmur(data []byte, seed uint32) uint32 {
	const multiplier = 0x5bd1e995
	hash := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		word := binary.LittleEndian.Uint32(data) * multiplier
		hash = hash*multiplier ^ (word^word>>24)*multiplier
	}
	if len(data) > 0 {
		for i, b := range data {
			hash ^= uint32(int8(b)) << (8 * (len(data) - 1 - i))
		}
		hash *= multiplier
	}
	hash = (hash ^ hash>>13) * multiplier
	return hash ^ hash>>15
}
