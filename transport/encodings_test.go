package transport

import (
	"runtime"
	"testing"
	"weak"

	"github.com/tideline/tideline/fsm"
)

func TestEncodingsKeepNoRemovedTableInMemory(t *testing.T) {
	cache, table := newEncodings(), &fsm.Table{Name: "trips", Revision: 7}
	cache.snapshot(table)
	removed := weak.Make(table)
	if runtime.GC(); removed.Value() != nil {
		t.Error("the cache still refers to the table")
	}
	runtime.KeepAlive(cache)
}
