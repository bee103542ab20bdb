//go:build interop

package netns_test

import (
	"context"
	"testing"
	"time"

	"github.com/tideline/tideline/cluster-tests/netns"
)

func TestInteropFaultsCutWhatTheyName(t *testing.T) {
	n := netns.New(t)
	a, b, c := n.AddHost("a"), n.AddHost("b"), n.AddHost("c")
	for _, host := range n.Except() {
		listener, err := host.Listen(7000)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
	}
	type call struct {
		from, to *netns.Host
		works    bool
	}
	for name, test := range map[string]struct {
		fault func()
		calls []call
	}{
		"isolate": {func() { n.Isolate(a) }, []call{{a, b, false}, {c, a, false}, {b, c, true}}},
		"bridge":  {func() { n.Partition(n.Zone("a"), n.Zone("b")) }, []call{{a, b, false}, {b, a, false}, {a, c, true}, {c, b, true}}},
		"block":   {func() { n.Block(n.Zone("a"), n.Zone("b")) }, []call{{a, b, false}, {b, a, true}}},
		"drop":    {func() { n.Drop(n.Zone("a"), n.Zone("b")) }, []call{{a, b, false}, {a, c, true}}},
		"lose":    {func() { n.Lose(99, a); n.Lose(99, a) }, []call{{a, b, false}, {b, c, true}}},
	} {
		test.fault()
		for _, call := range test.calls {
			patience := 200 * time.Millisecond
			if call.works {
				patience = time.Minute
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			conn, err := call.from.Dial(ctx, call.to.IP+":7000")
			cancel()
			if (err == nil) != call.works {
				t.Errorf("%s: a call from %s to %s gave %v, want it to work: %v", name, call.from.Zone, call.to.Zone, err, call.works)
			}
			if err == nil {
				conn.Close()
			}
		}
		n.Heal()
	}
}
