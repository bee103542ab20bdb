package harness

import (
	"slices"

	"google.golang.org/grpc"

	"github.com/tideline/tideline/cluster-tests/netns"
	"github.com/tideline/tideline/executor"
)

// Zones puts the replicas into these zones in turn. Without it, each has a zone of its own.
func Zones(zones ...string) Option {
	return func(c *Cluster) { c.zones = zones }
}

// On runs each replica on a host of its own. The cluster's clients and commands run on
// [Cluster.Desk], which is in no zone.
func On(network *netns.Network) Option {
	return func(c *Cluster) {
		c.network, c.Desk = network, network.AddHost("")
		c.flags = append(c.flags, "--insecure")
	}
}

// place finds the next replica its zone and its address.
func (c *Cluster) place(r *Replica) {
	r.Zone = "zone-" + r.Name
	if len(c.zones) > 0 {
		r.Zone = c.zones[len(c.Replicas)%len(c.zones)]
	}
	if c.network != nil {
		r.Host = c.network.AddHost(r.Zone)
		r.Address = r.Host.IP + ":7410"
	}
}

// Hosts returns the hosts of replicas.
func Hosts(replicas ...*Replica) []*netns.Host {
	var hosts []*netns.Host
	for _, r := range replicas {
		hosts = append(hosts, r.Host)
	}
	return hosts
}

// ClientOn returns a client that runs on a host, and prefers that host's zone.
func (c *Cluster) ClientOn(host *netns.Host, options ...executor.Option) *executor.Client {
	c.t.Helper()
	return c.ClientWith(slices.Concat([]executor.Option{executor.WithTimeout(Patience), executor.WithZone(host.Zone), executor.WithDialOptions(from(host)...)}, options))
}

// On runs the command on a host. With nil, it runs on the test's own.
func (c *Command) On(host *netns.Host) *Command {
	c.host = host
	return c
}

// from has connections start on a host, or on the test's own for nil.
func from(host *netns.Host) []grpc.DialOption {
	if host == nil {
		return nil
	}
	return []grpc.DialOption{grpc.WithContextDialer(host.Dial)}
}
