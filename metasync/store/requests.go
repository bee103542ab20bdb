package store

import (
	"context"
	"slices"
	"sync/atomic"
)

var ops = [...]Op{OpList, OpRead, OpWrite, OpDelete}

// requestCounts is indexed like ops.
type requestCounts [len(ops)]atomic.Uint64

// Requests counts, by kind, all that the drivers have sent, retries included.
func (r *Roots) Requests() map[Op]uint64 {
	counts := make(map[Op]uint64, len(ops))
	for i, op := range ops {
		counts[op] = r.requests[i].Load()
	}
	return counts
}

func (r *Roots) counted(ctx context.Context) context.Context {
	return WithMeter(ctx, func(op Op) { r.requests[slices.Index(ops[:], op)].Add(1) })
}
