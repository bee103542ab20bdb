package node

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tideline/tideline/fsm"
	"github.com/tideline/tideline/node/internal/await"
)

// membership is the leader's care of the members: it keeps a link to each, admits new ones as
// readers, and promotes them when they have caught up.
type membership struct {
	leader     *Leader
	changed    await.Signal
	applicants chan fsm.Member

	mu    sync.Mutex
	links map[Peer]*link
}

func newMembership(leader *Leader) *membership {
	return &membership{leader: leader, applicants: make(chan fsm.Member, 8), links: map[Peer]*link{}}
}

// run makes every change to the configuration, one at a time.
func (m *membership) run() {
	ctx, log := m.leader.ctx, m.leader.node.log
	var links sync.WaitGroup
	defer links.Wait()
	for {
		changed := m.changed.Next()
		m.relink(&links)
		if err := m.tend(); err != nil && ctx.Err() == nil {
			log.Warn("cannot update the members", "error", err)
		}
		select {
		case applicant := <-m.applicants:
			if err := m.admit(applicant); err != nil && ctx.Err() == nil {
				log.Warn("cannot admit a replica", "name", applicant.Name, "address", applicant.Address, "error", err)
			}
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
}

// relink keeps one link running to each server of the configuration.
func (m *membership) relink(running *sync.WaitGroup) {
	servers := m.leader.node.servers()
	m.mu.Lock()
	defer m.mu.Unlock()
	for peer, k := range m.links {
		if !slices.ContainsFunc(servers, func(s raft.Server) bool { return PeerAt(s.Address) == peer }) {
			k.cancel()
			delete(m.links, peer)
		}
	}
	for _, server := range servers {
		peer := PeerAt(server.Address)
		if m.links[peer] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(m.leader.ctx)
		k := &link{leader: m.leader, peer: peer, cancel: cancel}
		m.links[peer] = k
		running.Go(func() { k.run(ctx) })
		if peer.ID != m.leader.node.self.ID {
			running.Go(func() { m.leader.pulses.run(ctx, peer) })
		}
	}
}

// tend records what members say of themselves, and fills empty voters' seats.
func (m *membership) tend() error {
	n, servers := m.leader.node, m.leader.node.servers()
	for member := range n.State().Members() {
		if !slices.ContainsFunc(servers, func(s raft.Server) bool { return string(s.ID) == member.ID }) {
			if _, err := Propose(m.leader.ctx, m.leader, fsm.ForgetMember{ID: member.ID}); err != nil {
				return err
			}
		}
	}
	freeSeats := max(len(n.config.Peers), 1) - len(voters(servers))
	for _, server := range servers {
		peer := PeerAt(server.Address)
		report := m.reportOf(peer)
		if recorded, _ := n.State().Member(peer.ID); report.member != recorded && report.member.ID != "" {
			if _, err := Propose(m.leader.ctx, m.leader, fsm.SetMember{Member: report.member}); err != nil {
				return err
			}
		}
		var err error
		if peer.ID == n.self.ID && peer.Address != n.self.Address {
			err = m.seat(n.self, raft.Voter)
		} else if server.Suffrage != raft.Voter && report.healthy && freeSeats > 0 {
			freeSeats--
			err = m.seat(report.member, raft.Voter)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ConsiderJoin hears a replica's request to join. It returns a reason only if the replica will
// never be let in; otherwise the replica asks again until a leader calls it.
func (n *Node) ConsiderJoin(applicant Presence) error {
	leader := n.reign.Load().local
	if leader == nil || (applicant.ClusterID != "" && applicant.ClusterID != n.Epoch()) {
		return nil
	}
	for member := range n.State().Members() {
		if member.Name == applicant.Member.Name && member.ID != applicant.Member.ID && member.Address != applicant.Member.Address {
			return fmt.Errorf("the member at %s is already named %q: give this one its own --name", member.Address, member.Name)
		}
	}
	select {
	case leader.members.applicants <- applicant.Member:
	default:
	}
	return nil
}

// admit seats a new replica as a reader, in place of any member that had its address,
// or moves a member that answers at a new one.
func (m *membership) admit(applicant fsm.Member) error {
	n, servers := m.leader.node, m.leader.node.servers()
	for _, server := range servers {
		peer := PeerAt(server.Address)
		if peer.ID == applicant.ID && (peer.Address == applicant.Address || m.reportOf(peer).healthy) {
			return nil
		}
	}
	// Nobody is removed on the applicant's word alone.
	ctx, cancel := context.WithTimeout(m.leader.ctx, contactTimeout)
	defer cancel()
	if there, err := n.network.Ask(ctx, applicant.Address); err != nil {
		return err
	} else if there.Member != applicant {
		return fmt.Errorf("another replica, %s, answers at its address", there.Member.Name)
	}
	for _, server := range servers {
		if peer := PeerAt(server.Address); peer.Address == applicant.Address {
			if err := await.Call(m.leader.ctx, n.raft.RemoveServer(server.ID, 0, 0).Error); err != nil {
				return err
			}
			n.log.Info("removed a member whose address now answers with a new data folder", "address", peer.Address)
		}
	}
	return m.seat(applicant, raft.Nonvoter)
}

// seat adds a member, promotes it or updates its address. Raft never demotes a voter this way.
func (m *membership) seat(member fsm.Member, suffrage raft.ServerSuffrage) error {
	n := m.leader.node
	add := n.raft.AddNonvoter
	if suffrage == raft.Voter {
		add = n.raft.AddVoter
	}
	if err := await.Call(m.leader.ctx, add(raft.ServerID(member.ID), peerOf(member).ServerAddress(), 0, 0).Error); err != nil {
		return err
	}
	n.log.Info("seated a member", "name", member.Name, "address", member.Address, "as", suffrage)
	m.changed.Fire()
	return nil
}

func (m *membership) reportOf(peer Peer) memberReport {
	m.mu.Lock()
	defer m.mu.Unlock()
	if k := m.links[peer]; k != nil {
		return k.latest()
	}
	return memberReport{}
}

// watched reports whether any member has a watcher on the table.
func (m *membership) watched(table string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, k := range m.links {
		if k.watches(table) {
			return true
		}
	}
	return false
}

// successor picks the healthy voter with the longest log. A transfer to one that is behind can
// be interrupted, which leaves Raft refusing writes when it next leads (hashicorp/raft#696).
func (m *membership) successor() (best Peer, found bool) {
	n := m.leader.node
	var longest uint64
	for _, server := range voters(n.servers()) {
		peer, matched := PeerAt(server.Address), n.transport.progressOf(server.ID, m.leader.term).matched
		if peer.ID != n.self.ID && m.reportOf(peer).healthy && matched >= longest {
			best, found, longest = peer, true, matched
		}
	}
	return best, found
}

func voters(servers []raft.Server) []raft.Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}
