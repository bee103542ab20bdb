package netns

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
)

// Host is one machine on a [Network].
type Host struct {
	IP   string
	Zone string

	network   *Network
	namespace string
	link      string // the router's end of its cable
}

// ChangeIP gives the host an address that none has had. Its old one leads nowhere.
func (h *Host) ChangeIP() {
	n := h.network
	n.t.Helper()
	n.subnets++
	subnet := fmt.Sprint("10.77.", n.subnets)
	h.IP = subnet + ".2"
	n.ip(n.router, "address flush dev "+h.link, "address add "+subnet+".1/24 dev "+h.link)
	n.ip(h.namespace, "address flush dev eth0", "address add "+h.IP+"/24 dev eth0", "route add default via "+subnet+".1")
	n.writeNames()
}

// Enter changes a command that has not started, so that it runs on the host, in the very process that is started.
func (h *Host) Enter(command *exec.Cmd) {
	// `ip netns exec` gives it mounts of its own, so the machine's /etc/hosts stays as it is.
	const script = `mount --bind "$0" /etc/hosts && exec "$@"`
	command.Args = slices.Concat([]string{"ip", "netns", "exec", h.namespace, "sh", "-c", script, h.network.hostsFile, command.Path}, command.Args[1:])
	command.Path, command.Err = exec.LookPath("ip")
}

// Dial connects from the host to IP:PORT. It suits grpc.WithContextDialer, and any goroutine may call it.
func (h *Host) Dial(ctx context.Context, address string) (conn net.Conn, err error) {
	host, _, _ := net.SplitHostPort(address)
	if net.ParseIP(host) == nil {
		// Go would look the name up on another thread, which is not on the host.
		return nil, fmt.Errorf("dial %s: only programs on a host can use names", address)
	}
	err = inside(h.namespace, func() error {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
		return err
	})
	return conn, err
}

// Listen opens a port on the host, for a server in the test's own process.
func (h *Host) Listen(port int) (listener net.Listener, err error) {
	err = inside(h.namespace, func() error {
		listener, err = net.Listen("tcp4", fmt.Sprint(h.IP, ":", port))
		return err
	})
	return listener, err
}
