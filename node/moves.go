package node

import (
	"maps"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tideline/tideline/fsm"
)

// moves holds the members that have greeted this replica from another address than the
// configuration's. Only a leader can change that one, and if a majority has moved, it takes
// these to elect a leader.
type moves struct {
	mu   sync.Mutex
	from map[Peer]fsm.Member
}

func (n *Node) noteAddress(other Presence) {
	recorded, known := n.peerWithID(other.Member.ID)
	if !known || other.ClusterID != n.Epoch() {
		return
	}
	n.moves.mu.Lock()
	defer n.moves.mu.Unlock()
	maps.DeleteFunc(n.moves.from, func(old Peer, _ fsm.Member) bool { return old.ID == recorded.ID })
	if recorded.Address != other.Member.Address {
		n.moves.from[recorded] = other.Member
	}
}

func (m *moves) of(old Peer) (fsm.Member, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	member, moved := m.from[old]
	return member, moved
}

func (m *moves) forget(old Peer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.from, old)
}

// followingMoves is Raft's stream layer. It tries the recorded address first, so that a copy of
// a data folder cannot stand in for a member that still answers.
type followingMoves struct {
	raft.StreamLayer
	moves *moves
}

func (f followingMoves) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	conn, err := f.StreamLayer.Dial(address, timeout)
	if member, moved := f.moves.of(PeerAt(address)); err != nil && moved {
		return f.StreamLayer.Dial(peerOf(member).ServerAddress(), timeout)
	}
	return conn, err
}
