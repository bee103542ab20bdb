package store

import "context"

// Op is a kind of request, as stores price them.
type Op string

// The kinds of request.
const (
	OpList   Op = "list"   // one page of a listing
	OpRead   Op = "read"   // a file's contents or description
	OpWrite  Op = "write"  // an upload, one part of it, a copy or a rename
	OpDelete Op = "delete" // a removal
)

type meterKey struct{}

// WithMeter returns a context under which drivers report each request as they send it, retries
// included. Meters that ctx already had hear of it too. A meter must be quick, and safe for
// concurrent use.
func WithMeter(ctx context.Context, meter func(Op)) context.Context {
	return context.WithValue(ctx, meterKey{}, func(op Op) {
		meter(op)
		Report(ctx, op)
	})
}

// Report tells ctx's meters of one request. It is for drivers.
func Report(ctx context.Context, op Op) {
	if meter, ok := ctx.Value(meterKey{}).(func(Op)); ok {
		meter(op)
	}
}
