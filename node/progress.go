package node

// Progress is how far a replica's Raft has come.
type Progress struct {
	Term uint64
	// Logged, Committed and Applied are log indexes.
	Logged, Committed, Applied uint64
	HasLeader, Leading         bool
}

// Progress waits for nothing, so it answers while the disk or the network hangs.
func (n *Node) Progress() Progress {
	r := n.reign.Load()
	return Progress{
		Term:      n.raft.CurrentTerm(),
		Logged:    n.raft.LastIndex(),
		Committed: n.raft.CommitIndex(),
		Applied:   n.State().Index,
		HasLeader: r.leader != Peer{},
		Leading:   r.local != nil,
	}
}
