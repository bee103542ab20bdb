// Package netns gives a test several hosts on one machine, and a network between them to break.
//
// Each host is a Linux network namespace with one link to a router, which is another. Every fault
// is an nftables rule in that router, so the hosts cannot tell it from a real one. Nothing is
// connected to the machine's own network. It needs root, and what .ci/install-netns installs.
package netns

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Network is a router and its hosts, which last as long as the test.
// Only the test's goroutine may change it.
type Network struct {
	t         testing.TB
	router    string
	hosts     []*Host
	subnets   int
	meters    int
	hostsFile string
	names     map[string]*Host
}

// Available reports whether this process has the rights and the programs that New needs.
func Available() bool {
	_, missing := exec.LookPath("ip")
	return missing == nil && os.Geteuid() == 0 && exec.Command("unshare", "--net", "--mount", "nft", "list", "ruleset").Run() == nil
}

// New returns a network with no hosts. It skips the test where namespaces cannot be made.
func New(t testing.TB) *Network {
	t.Helper()
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		t.Skip("network namespaces need Linux and root")
	}
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Fatalf("%s is missing: run .ci/install-netns", tool)
		}
	}
	n := &Network{t: t, router: "tideline-" + rand.Text()[:8], hostsFile: filepath.Join(t.TempDir(), "hosts"), names: map[string]*Host{}}
	n.addNamespace(n.router)
	n.runIP("", "netns", "exec", n.router, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
	n.nft(`table ip net {
		chain faults { type filter hook forward priority 0; }
		chain meters { type filter hook forward priority 1; }
	}`)
	n.writeNames()
	return n
}

// AddHost connects a new host. Its zone is only a label, for [Network.Zone].
func (n *Network) AddHost(zone string) *Host {
	n.t.Helper()
	link := fmt.Sprint("host", len(n.hosts))
	h := &Host{Zone: zone, network: n, link: link, namespace: n.router + "-" + link}
	n.hosts = append(n.hosts, h)
	n.addNamespace(h.namespace)
	n.ip(n.router, "link add "+link+" type veth peer name eth0 netns "+h.namespace, "link set "+link+" up")
	n.ip(h.namespace, "link set lo up", "link set eth0 up")
	h.ChangeIP()
	return h
}

// Zone returns the hosts of one zone.
func (n *Network) Zone(zone string) []*Host {
	return slices.DeleteFunc(slices.Clone(n.hosts), func(h *Host) bool { return h.Zone != zone })
}

// Name makes a host name stand for a host, in the programs that the hosts run. It follows the host's IP address.
func (n *Network) Name(name string, host *Host) {
	n.t.Helper()
	n.names[name] = host
	n.writeNames()
}

func (n *Network) writeNames() {
	n.t.Helper()
	lines := []string{"127.0.0.1 localhost\n"}
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		lines = append(lines, n.names[name].IP+" "+name+"\n")
	}
	// In place, as running programs have this very file mounted.
	if err := os.WriteFile(n.hostsFile, []byte(strings.Join(lines, "")), 0o644); err != nil {
		n.t.Fatal(err)
	}
}

func (n *Network) addNamespace(name string) {
	n.t.Helper()
	n.runIP("", "netns", "add", name)
	n.t.Cleanup(func() { n.runIP("", "netns", "delete", name) })
}

func (n *Network) ip(namespace string, commands ...string) {
	n.t.Helper()
	n.runIP(strings.Join(commands, "\n"), "-netns", namespace, "-batch", "-")
}

// nft applies its commands all at once.
func (n *Network) nft(commands ...string) string {
	n.t.Helper()
	return n.runIP(strings.Join(commands, "\n"), "netns", "exec", n.router, "nft", "--file", "-")
}

func (n *Network) runIP(input string, args ...string) string {
	n.t.Helper()
	command := exec.Command("ip", args...)
	command.Stdin = strings.NewReader(input + "\n")
	output, err := command.CombinedOutput()
	if err != nil {
		n.t.Fatalf("%v: %v\n%s\n%s", command.Args, err, input, output)
	}
	return string(output)
}
