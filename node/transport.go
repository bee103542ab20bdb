package node

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tideline/tideline/metasync/crashpoint"
	"github.com/tideline/tideline/node/internal/await"
)

const redialPause = 25 * time.Millisecond

// transport is Raft's own, with some of its habits changed. It embeds the concrete type,
// because behind the interface Raft would not see that it can pre-vote.
type transport struct {
	*raft.NetworkTransport
	stillWanted func(term uint64, target raft.ServerAddress) bool
	advanced    func() // called when a follower has taken more entries

	// alarm fires when a connection from a peer breaks, as those of a leader that dies do.
	alarm *await.Signal

	mu       sync.Mutex
	progress map[raft.ServerID]progress
}

// progress is what a follower has acknowledged in one term.
type progress struct {
	term    uint64
	matched uint64 // its log equals the leader's up to here
	told    uint64 // the commit index that it has heard
}

func newTransport(stream raft.StreamLayer, logger hclog.Logger, stillWanted func(uint64, raft.ServerAddress) bool, advanced func()) *transport {
	alarm := new(await.Signal)
	return &transport{
		alarm: alarm,
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream:  alarmedStream{stream, alarm},
			Logger:  logger,
			Timeout: callTimeout,
			MaxPool: 4, // entries, heartbeats, pulses and a spare
			// Pipelining gains little, and is suspected of a deadlock (grafana/pyroscope#5518).
			MaxRPCsInFlight:         1,
			MsgpackUseNewTimeFormat: true,
		}),
		stillWanted: stillWanted,
		advanced:    advanced,
		progress:    map[raft.ServerID]progress{},
	}
}

// SetHeartbeatHandler turns off the fast path for heartbeats. It changes the term outside
// Raft's main loop, which lets logs diverge (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries returns once the follower has answered, or is no longer wanted.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	if request.PrevLogEntry == 0 && len(request.Entries) == 0 {
		return t.NetworkTransport.AppendEntries(id, target, request, reply) // a heartbeat, whose back-off is short
	}
	// Raft's follower commits up to the end of its log, even past what this call shows to match.
	matched, capped := request.PrevLogEntry+uint64(len(request.Entries)), *request
	capped.LeaderCommitIndex = min(request.LeaderCommitIndex, matched)

	err := t.insist(id, target, &capped, reply)
	if err == nil && !reply.Success && reply.Term == request.Term && reply.LastLog > request.PrevLogEntry && len(request.Entries) > 0 {
		// It may hold these entries already, from a call whose reply was lost. If they follow a
		// snapshot, it cannot look up the entry before them, and would refuse them for ever.
		held := min(reply.LastLog, matched) - request.PrevLogEntry
		last := request.Entries[held-1]
		capped.PrevLogEntry, capped.PrevLogTerm, capped.Entries = last.Index, last.Term, request.Entries[held:]
		*reply = raft.AppendEntriesResponse{}
		err = t.insist(id, target, &capped, reply)
	}
	if err == nil && reply.Success {
		t.record(id, progress{term: request.Term, matched: matched, told: capped.LeaderCommitIndex})
		t.advanced()
	}
	return err
}

// insist keeps trying an unreachable follower. Raft's own back-off grows to ten seconds,
// and would leave a follower that has returned behind for as long.
func (t *transport) insist(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		if err == nil || !t.stillWanted(request.Term, target) {
			return err
		}
		time.Sleep(redialPause)
	}
}

// InstallSnapshot is Raft's own, with a hook for tests.
func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader) error {
	return t.NetworkTransport.InstallSnapshot(id, target, request, reply, crashpoint.Shorten(crashpoint.SnapshotSent, data, request.Size))
}

func (t *transport) record(id raft.ServerID, latest progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if latest.term >= t.progress[id].term {
		t.progress[id] = latest
	}
}

// progressOf returns the zero value for a follower that has acknowledged nothing in that term.
func (t *transport) progressOf(id raft.ServerID, term uint64) progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p := t.progress[id]; p.term == term {
		return p
	}
	return progress{}
}

type alarmedStream struct {
	raft.StreamLayer
	alarm *await.Signal
}

func (s alarmedStream) Accept() (net.Conn, error) {
	conn, err := s.StreamLayer.Accept()
	if err != nil {
		return nil, err
	}
	return alarmedConn{conn, s.alarm}, nil
}

type alarmedConn struct {
	net.Conn
	alarm *await.Signal
}

// Close is what Raft does with a connection that it can no longer read.
func (c alarmedConn) Close() error {
	c.alarm.Fire()
	return c.Conn.Close()
}
