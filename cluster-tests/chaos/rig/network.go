package rig

import (
	"github.com/tideline/tideline/cluster-tests/harness"
	"github.com/tideline/tideline/cluster-tests/netns"
)

// Group is some replicas.
type Group = []*harness.Replica

// Network breaks the links between replicas. Its faults add up until Heal, and mean what those
// of [netns.Network] do. Only Isolate and Lose also touch the links to clients and the metastore.
type Network interface {
	Partition(left, right Group)
	Block(from, to Group)
	Isolate(group Group)
	Lose(percent int, group Group)
	Reject(left, right Group)
	Reset(left, right Group)
	Heal()
}

type namespaces struct{ hosts *netns.Network }

func hostsOf(group Group) []*netns.Host { return harness.Hosts(group...) }

func (n namespaces) Partition(left, right Group)   { n.hosts.Partition(hostsOf(left), hostsOf(right)) }
func (n namespaces) Block(from, to Group)          { n.hosts.Block(hostsOf(from), hostsOf(to)) }
func (n namespaces) Isolate(group Group)           { n.hosts.Isolate(hostsOf(group)...) }
func (n namespaces) Lose(percent int, group Group) { n.hosts.Lose(percent, hostsOf(group)...) }
func (n namespaces) Reject(left, right Group)      { n.hosts.Reject(hostsOf(left), hostsOf(right)) }
func (n namespaces) Reset(left, right Group)       { n.hosts.Reset(hostsOf(left), hostsOf(right)) }
func (n namespaces) Heal()                         { n.hosts.Heal() }
