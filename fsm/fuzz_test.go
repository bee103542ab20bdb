package fsm_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/tideline/tideline/fsm"
)

func replicaWithATable(t testing.TB) *replica {
	r := newReplica(t)
	if _, err := r.add("t", "/t", commits(0, 3)...); err != nil {
		t.Fatal(err)
	}
	if _, err := propose(r, fsm.ChangeLocks{{Acquire: &fsm.AcquireLock{Location: "/t", Claim: fsm.Claim{ID: "a"}}}}); err != nil {
		t.Fatal(err)
	}
	return r
}

func FuzzSnapshot(f *testing.F) {
	f.Add(replicaWithATable(f).snapshot())
	f.Fuzz(func(t *testing.T, data []byte) {
		state, err := fsm.Load(bytes.NewReader(data))
		if err != nil {
			return
		}
		if _, err := fsm.Load(bytes.NewReader((&replica{t: t, state: state}).snapshot())); err != nil {
			t.Errorf("what loaded once does not load again: %v", err)
		}
	})
}

func FuzzLogEntry(f *testing.F) {
	r := replicaWithATable(f)
	for _, entry := range r.log {
		f.Add(entry.Command)
	}
	before := r.snapshot()
	f.Fuzz(func(t *testing.T, command []byte) {
		if _, _, err := r.state.Apply(fsm.Entry{Index: r.state.Index + 1, Term: term, Command: command}); err != nil && !errors.Is(err, fsm.ErrFormat) {
			t.Errorf("got %v, want an error of format", err)
		}
		if !bytes.Equal((&replica{t: t, state: r.state}).snapshot(), before) {
			t.Error("the entry changed the state that came before it")
		}
	})
}
