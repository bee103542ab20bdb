package fsm

import "github.com/fxamacker/cbor/v2"

// ledger holds the totals that bound the state, and the source of fencing tokens.
type ledger struct {
	// LastToken is the fencing token of the latest grant, on whichever lock.
	LastToken uint64 `cbor:"1,keyasint,omitempty"`
	// Open counts the unfinished transactions, and Reported sums their weights.
	Open     int `cbor:"2,keyasint,omitempty"`
	Reported int `cbor:"3,keyasint,omitempty"`
	// Retained is how much of Retention is in use.
	Retained int `cbor:"4,keyasint,omitempty"`
}

func (l *ledger) save(encoder *cbor.Encoder) error { return encoder.Encode(l) }
func (l *ledger) load(decoder *cbor.Decoder) error { return decoder.Decode(l) }
