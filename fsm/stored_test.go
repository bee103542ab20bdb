package fsm

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tideline/tideline/timeline"
)

// What a release has stored must open in every later one, so these files never change.
// A new format gets files of its own, from `go test ./fsm -run Stored -write-stored`.
const storedLog, storedSnapshot = "testdata/format-1.log", "testdata/format-1.snapshot"

var writeStored = flag.Bool("write-stored", false, "write the files of the stored format")

type recording struct {
	state *State
	log   [][]byte
}

func (r *recording) replay(entry []byte) Outcome {
	next, outcome, err := r.state.Apply(Entry{Index: r.state.Index + 1, Term: 1, Command: entry})
	r.state, r.log = must(next, err), append(r.log, entry)
	return outcome
}

func record[R any](r *recording, command Command[R]) R {
	result, _ := r.replay(must(Encode(1, command))).Result.(R) // a refused one must decode too
	return result
}

func (r *recording) saved() []byte {
	var snapshot bytes.Buffer
	return must(&snapshot, r.state.Save(&snapshot)).Bytes()
}

func recordEveryCommand() *recording {
	r := &recording{state: new(State)}
	record(r, StartTerm{})
	record(r, RaiseFormat{To: 1})
	record(r, SetMember{Member: Member{ID: "m1", Name: "a", Address: "127.0.0.1:7410", Zone: "z", Format: 1}})
	record(r, ExpelMember{ID: "m2"})
	record(r, ForgetMember{ID: "m2"})
	record(r, SetPlacement{Voters: 5, LeaderZone: new("z")})
	record(r, OpenLocks{})

	properties := must(timeline.ParseProperties([]byte("hoodie.table.name=t\nhoodie.table.version=8\nhoodie.timeline.layout.version=2\n")))
	first := timeline.State{Properties: properties, Files: timeline.NewListing([]timeline.File{{Name: "1.inflight"}, {Name: "history/"}})}
	second := timeline.State{Properties: properties, Files: timeline.NewListing([]timeline.File{{Name: "1_2.commit", Size: 9, ModTime: 2}})}
	added := record(r, AddTable{Name: "t", Location: "/t", Access: Access{Writable: true, Timezone: "UTC"}, Listing: Listing{At: 1, Diff: timeline.State{}.DiffTo(first)}})
	record(r, SyncTable{Name: "t", Base: added.Listed, Listing: Listing{At: 2, Diff: first.DiffTo(second)}})
	record(r, SetSchedule{Name: "t", Poll: new(time.Minute), Paused: new(true)})
	record(r, UploadPart{Upload: "u", Diff: second.DiffTo(first)})
	record(r, RemoveTable{Name: "gone", Added: 1})

	token := func() uint64 {
		record(r, ChangeLocks{{Acquire: &AcquireLock{Location: "/t", Claim: Claim{ID: "step"}}}})
		return r.state.Lock("/t").Holder.Token
	}
	finish := func(t *Transaction) *Transaction {
		return record(r, FinishStep{Table: "t", Time: t.Time, Version: t.Version, At: 3})
	}
	begin := func(instantTime string) {
		request := Request{ID: "r" + instantTime, Writer: "w", TTL: time.Minute, Owner: "o"}
		finish(record(r, BeginTransaction{Table: "t", Request: request, Time: instantTime, Attempt: "a", Token: token(), At: 3}))
		record(r, ReportFiles{Table: "t", Time: instantTime, Report: Report{Attempt: 1, Files: []File{{Partition: "p", Name: "f", Size: 4, Rows: 5}}}})
	}
	begin("3")
	prepared := record(r, PrepareTransaction{Table: "t", Time: "3", Checkpoint: &Checkpoint{Next: []byte("offset")}})
	decision := Decision{Attempt: "b", CompletionTime: "4", Sequence: 1}
	finish(record(r, CommitTransaction{Table: "t", Time: "3", Version: prepared.Version, Decision: decision, Token: token()}))
	begin("5")
	record(r, AbortTransaction{Table: "t", Time: "5", Cause: Expired, Reason: "late"})
	finish(record(r, RollBack{Table: "t", Time: "5", Decision: Decision{Attempt: "c", Time: "6", CompletionTime: "7"}, Token: token()}))
	begin("8")
	record(r, AdoptTransaction{Table: "t", Time: "8", Token: 1})
	record(r, AbortTransaction{Table: "t", Time: "3", Cause: Asked, IfLeased: true})
	record(r, SettleTransaction{Table: "t", Time: "9"})

	record(r, ChangeLocks{
		{Acquire: &AcquireLock{Location: "/l", Claim: Claim{ID: "holder", Owner: "o", TTL: time.Second, Since: 4}}},
		{Acquire: &AcquireLock{Location: "/l", Claim: Claim{ID: "waiter", Owner: "o", TTL: time.Second, Since: 5}}},
		{Release: &ReleaseLock{Location: "/l", ID: "nobody", At: 6}},
	})
	record(r, RevokeLock{Location: "/l", Token: r.state.Lock("/l").Holder.Token})
	return r
}

func TestStoredFormat1StillOpens(t *testing.T) {
	if *writeStored {
		r := recordEveryCommand()
		must(0, os.WriteFile(storedLog, must(encoding.Marshal(r.log)), 0o644))
		must(0, os.WriteFile(storedSnapshot, r.saved(), 0o644))
	}
	var log [][]byte
	must(0, decoding.Unmarshal(must(os.ReadFile(storedLog)), &log))
	replayed := &recording{state: new(State)}
	for _, entry := range log {
		replayed.replay(entry)
	}
	loaded := &recording{state: must(Load(bytes.NewReader(must(os.ReadFile(storedSnapshot)))))}
	if !bytes.Equal(replayed.saved(), loaded.saved()) {
		t.Error("the stored log no longer leads to the stored snapshot")
	}

	table, _ := loaded.state.Table("t")
	want := []timeline.Instant{{Time: "1", Action: timeline.Commit, State: timeline.Completed, CompletionTime: "2", ModTime: 2}}
	if got := table.State.Timeline().Instants(); !slices.Equal(got, want) || !table.Access.Writable || table.Schedule.Poll != time.Minute {
		t.Errorf("got %+v with %v", table, got)
	}
	for instantTime, phase := range map[string]Phase{"3": Committed, "5": Aborted, "8": Open} {
		if got, err := loaded.state.Transaction(table, instantTime); err != nil || got.Phase != phase {
			t.Errorf("transaction %s is %+v and %v, want it %s", instantTime, got, err, phase)
		}
	}
	if holder := loaded.state.Lock("/l").Holder; holder == nil || holder.ID != "holder" || !holder.Revoked {
		t.Errorf("got %+v, want the revoked holder", holder)
	}
}
