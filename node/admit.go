package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/tideline/tideline/fsm"
	"github.com/tideline/tideline/node/placement"
)

// ConsiderJoin hears a replica's request to join. It returns a reason only if the replica will
// never be let in; otherwise the replica asks again until a leader calls it.
func (n *Node) ConsiderJoin(applicant Presence) error {
	n.noteAddress(applicant)
	leader := n.reign.Load().local
	if leader == nil || (applicant.ClusterID != "" && applicant.ClusterID != n.Epoch()) {
		return nil
	}
	if err := leader.members.vet(applicant.Member); err != nil {
		return err
	}
	select {
	case leader.members.applicants <- applicant.Member:
	default:
	}
	return nil
}

func (m *membership) vet(applicant fsm.Member) error {
	n, state := m.leader.node, m.leader.node.State()
	if applicant.Format < state.Format() {
		return fmt.Errorf("the cluster writes format %d, which needs a newer release of Tideline: upgrade this replica", state.Format())
	}
	if _, seated := n.peerWithID(applicant.ID); seated {
		return nil
	}
	if state.Expelled(applicant.ID) {
		return errors.New("it was removed with `tideline member remove`: leave it stopped, or start it with an empty data folder to join anew")
	}
	for member := range state.Members() {
		if member.Name == applicant.Name && member.Address != applicant.Address && m.reportOf(peerOf(member)).healthy {
			return fmt.Errorf("the member at %s is already named %q: give this one its own --name", member.Address, member.Name)
		}
	}
	return nil
}

// admit seats a new replica as a reader. It takes the place of a member that had its address, or
// of a dead one that had its name.
func (m *membership) admit(applicant fsm.Member) error {
	n := m.leader.node
	if _, seated := n.peerWithID(applicant.ID); seated || n.State().Expelled(applicant.ID) {
		return nil
	}
	var replaced []string // by ID
	for _, server := range n.servers() {
		peer := PeerAt(server.Address)
		recorded, _ := n.State().Member(peer.ID)
		switch {
		case peer.ID == n.self.ID:
		case peer.Address == applicant.Address, recorded.Name == applicant.Name && m.healthOf(peer) == placement.Dead:
			replaced = append(replaced, peer.ID)
		case recorded.Name == applicant.Name:
			return fmt.Errorf("the replica at %s must wait until its namesake at %s counts as dead", applicant.Address, peer.Address)
		}
	}
	// One that is only far behind counts as dead, and may yet be part of the quorum.
	if len(replaced) > 0 && !placement.CanSpare(m.observe(), replaced...) {
		return fmt.Errorf("the replica at %s must wait until the quorum can spare the member that it replaces", applicant.Address)
	}
	if err := m.verify(applicant); err != nil {
		return err
	}
	for _, id := range replaced {
		peer, _ := n.peerWithID(id)
		if err := m.reconfigure("removed a member whose address or name now has a new data folder", peer, n.raft.RemoveServer(raft.ServerID(id), 0, 0)); err != nil {
			return err
		}
	}
	if err := m.seat("admitted a reader", applicant); err != nil {
		return err
	}
	_, err := Propose(m.leader.ctx, m.leader, fsm.SetMember{Member: applicant})
	return err
}

// followMoves records the new address of each member that no longer answers at its old one.
func (m *membership) followMoves() error {
	n := m.leader.node
	for _, server := range n.servers() {
		peer := PeerAt(server.Address)
		member, moved := n.moves.of(peer)
		if report := m.reportOf(peer); peer.ID == n.self.ID {
			member, moved = n.self, peer.Address != n.self.Address
		} else if report.healthy {
			member, moved = report.member, peer.Address != report.member.Address // its old one still leads to it
		}
		if !moved {
			continue
		}
		if err := m.verify(member); err != nil {
			m.complain(err) // and the plan goes on without it
			n.moves.forget(peer)
		} else if err := m.seat("moved a member", member); err != nil {
			return err
		}
	}
	return nil
}

// verify calls a replica back, so that nobody is moved or replaced on its word alone.
func (m *membership) verify(member fsm.Member) error {
	if member == m.leader.node.self {
		return nil
	}
	ctx, cancel := context.WithTimeout(m.leader.ctx, contactTimeout)
	defer cancel()
	there, err := m.leader.node.network.Ask(ctx, member.Address)
	if err != nil {
		return fmt.Errorf("replica %s cannot be reached at the address that it advertises: %w", member.Name, err)
	}
	if there.Member != member {
		return fmt.Errorf("replica %s advertises %s, where %s answers", member.Name, member.Address, there.Member.Name)
	}
	return nil
}

// seat adds a reader, or changes a member's address. Raft never demotes a voter this way.
func (m *membership) seat(what string, member fsm.Member) error {
	peer := peerOf(member)
	return m.reconfigure(what, peer, m.leader.node.raft.AddNonvoter(raft.ServerID(peer.ID), peer.ServerAddress(), 0, 0))
}
