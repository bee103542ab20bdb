package netns

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Faults add up until Heal. They drop packets in silence, as a broken network does.

// Partition cuts two groups of hosts off from each other. A host in neither is a bridge: it reaches both.
func (n *Network) Partition(left, right []*Host) {
	n.t.Helper()
	n.nft(drop(left, right, ""), drop(right, left, ""))
}

// Isolate cuts hosts off from all others. They still reach each other, as a zone's do.
func (n *Network) Isolate(hosts ...*Host) {
	n.t.Helper()
	n.Partition(hosts, n.Except(hosts...))
}

// Drop loses every packet in one direction. Over TCP, the other direction soon stalls too.
func (n *Network) Drop(from, to []*Host) {
	n.t.Helper()
	n.nft(drop(from, to, ""))
}

// Block stops one group's calls to another, as a firewall does, and leaves calls the other way working.
func (n *Network) Block(from, to []*Host) {
	n.t.Helper()
	n.nft(drop(from, to, "tcp dport < 32768")) // replies go to the ports above, which the kernel hands out
}

// Lose drops a share of the packets between hosts and all others, at random and in both directions.
func (n *Network) Lose(percent int, hosts ...*Host) {
	n.t.Helper()
	chance, others := fmt.Sprint("numgen random mod 100 < ", percent), n.Except(hosts...)
	n.nft(drop(hosts, others, chance), drop(others, hosts, chance))
}

// Reject answers every packet between two groups with a reset, so their connections break and
// new ones are refused. Unlike the other faults, it is not silent.
func (n *Network) Reject(left, right []*Host) {
	n.t.Helper()
	n.nft(reset(left, right, "ip protocol tcp"), reset(right, left, "ip protocol tcp"))
}

// Reset is Reject for packets that carry data: a connection is accepted, and breaks once it is used.
func (n *Network) Reset(left, right []*Host) {
	n.t.Helper()
	n.nft(reset(left, right, "tcp flags psh"), reset(right, left, "tcp flags psh"))
}

// Heal ends every fault.
func (n *Network) Heal() {
	n.t.Helper()
	n.nft("flush chain ip net faults")
}

// Except returns every host but the given ones.
func (n *Network) Except(hosts ...*Host) []*Host {
	return slices.DeleteFunc(slices.Clone(n.hosts), func(h *Host) bool { return slices.Contains(hosts, h) })
}

var countedBytes = regexp.MustCompile(`bytes (\d+)`)

// Meter starts to count the bytes that get from one group of hosts to another. It returns the count's reader.
func (n *Network) Meter(from, to []*Host) func() int {
	n.t.Helper()
	n.meters++
	name := fmt.Sprint("meter", n.meters)
	n.nft("add counter ip net "+name, fmt.Sprintf("add rule ip net meters %s counter name %s", between(from, to), name))
	return func() int {
		n.t.Helper()
		bytes, err := strconv.Atoi(countedBytes.FindStringSubmatch(n.nft("list counter ip net " + name))[1])
		if err != nil {
			n.t.Fatal(err)
		}
		return bytes
	}
}

func drop(from, to []*Host, condition string) string {
	return fmt.Sprintf("add rule ip net faults %s %s drop", between(from, to), condition)
}

func reset(from, to []*Host, condition string) string {
	return fmt.Sprintf("add rule ip net faults %s %s reject with tcp reset", between(from, to), condition)
}

// between goes by link, and so outlasts a change of address.
func between(from, to []*Host) string {
	links := func(hosts []*Host) string {
		var names []string
		for _, h := range hosts {
			names = append(names, h.link)
		}
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("iifname { %s } oifname { %s }", links(from), links(to))
}
