package faults

import (
	"fmt"
	"slices"
	"time"

	"github.com/tideline/tideline/cluster-tests/chaos/rig"
	"github.com/tideline/tideline/cluster-tests/harness"
)

// Clients still reach a replica that is cut off, and so can be told what is no longer true.

func cutLeader(s *scene) string   { return s.cut(s.leader) }
func cutFollower(s *scene) string { return s.cut(s.follower()) }

func (s *scene) cut(replica *harness.Replica) string {
	s.Network().Partition(rig.Group{replica}, s.Except(replica))
	return s.names(replica)
}

func cutAll(s *scene) string {
	network := s.Network()
	for i := 1; i < len(s.Replicas); i++ {
		network.Partition(s.Replicas[:i], s.Replicas[i:i+1])
	}
	return s.names(s.Replicas...)
}

func oneWay(s *scene) string {
	victim := s.anyReplica()
	from, to := rig.Group{victim}, s.Except(victim)
	if s.IntN(2) == 0 {
		from, to = to, from
	}
	s.Network().Block(from, to)
	return fmt.Sprintf("from %s to %s", s.names(from...), s.names(to...))
}

// bridge leaves one follower in touch with two halves that cannot reach each other.
func bridge(s *scene) string {
	followers := s.followers()
	sides := append(rig.Group{s.leader}, followers[1:]...)
	left, right := sides[:len(sides)/2], sides[len(sides)/2:]
	s.Network().Partition(left, right)
	return fmt.Sprintf("%s between %s and %s", followers[0].Name, s.names(left...), s.names(right...))
}

func cutZone(s *scene) string {
	zone := s.anyReplica().Zone
	victims := slices.DeleteFunc(slices.Clone(s.Replicas), func(r *harness.Replica) bool { return r.Zone != zone })
	s.Network().Isolate(victims)
	return s.names(victims...)
}

// flap's cuts are about as long as it takes to give a leader up.
func flap(s *scene) string {
	victim, network := s.anyReplica(), s.Network()
	for range 4 {
		network.Partition(rig.Group{victim}, s.Except(victim))
		time.Sleep(between(s.Rand, 300*time.Millisecond, time.Second))
		network.Heal()
		time.Sleep(between(s.Rand, 0, 300*time.Millisecond))
	}
	return s.names(victim)
}

func losePackets(s *scene) string {
	victim, percent := s.anyReplica(), pick(s.Rand, 5, 20, 50)
	s.Network().Lose(percent, rig.Group{victim})
	return fmt.Sprintf("%d%% at %s", percent, s.names(victim))
}
