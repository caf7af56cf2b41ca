package sim

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"syscall"
)

// Listen is [net.Listen] on the simulated network, for servers such as net/http's
// and grpc-go's. The network is "tcp", "tcp4" or "tcp6". Addresses are of type
// [*net.TCPAddr], and a listener on all interfaces reports [Node.IP].
//
// The listener and its connections last until the node's next crash.
func (n *Node) Listen(network, address string) (net.Listener, error) {
	l := &listener{proc: n.proc.Load(), sockets: true, protocol: tcp}
	host, port, err := splitTCP(network, address)
	if err == nil {
		err = l.bind(host, port)
	}
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Addr: givenAddr(address), Err: err}
	}
	n.world.mu.Lock()
	defer n.world.mu.Unlock()
	return &socketListener{l, addrPort(n.ipFor(host), l.port)}, nil
}

// DialContext is [net.Dialer.DialContext] from this node, to a port of [Node.Listen].
// The host is a node's name or [Node.IP]. The connection also has the method
// CloseWrite of a [net.TCPConn].
func (n *Node) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	near, err := n.dialSocket(ctx, network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: givenAddr(address), Err: err}
	}
	return near.socket, nil
}

// DialContext is [Node.DialContext] from the node that runs the caller, such as a [World.Client].
func (w *World) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return w.current().node.DialContext(ctx, network, address)
}

func (n *Node) dialSocket(ctx context.Context, network, address string) (*end, error) {
	host, port, err := splitTCP(network, address)
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	if isWildcard(host) {
		host = "localhost"
	}
	d := dial{from: n.proc.Load(), host: host, port: port, socket: true, protocol: tcp}
	near, err := d.run(ctx)
	switch {
	case errors.Is(err, errNoHost):
		return nil, &net.DNSError{Err: err.Error(), Name: host, IsNotFound: true}
	case errors.Is(err, errNoAnswer):
		return nil, os.NewSyscallError("connect", syscall.ETIMEDOUT)
	}
	return near, err
}

// splitTCP returns the port as a plain number.
func splitTCP(network, address string) (host, port string, err error) {
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return "", "", net.UnknownNetworkError(network + " (the simulator has only tcp)")
	}
	if address == "" {
		return "", "0", nil
	}
	if host, port, err = net.SplitHostPort(address); err != nil {
		return "", "", err
	}
	number, err := strconv.ParseUint("0"+port, 10, 16)
	if err != nil {
		return "", "", &net.AddrError{Err: "the port must be a number up to 65535", Addr: address}
	}
	return host, strconv.FormatUint(number, 10), nil
}

// A givenAddr is an address as the caller wrote it, which says more in an error than an IP address would.
type givenAddr string

func (givenAddr) Network() string  { return "tcp" }
func (a givenAddr) String() string { return string(a) }

// A socketListener is a listener as a net.Listener.
type socketListener struct {
	listener *listener
	addr     netip.AddrPort
}

func (l *socketListener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *socketListener) Accept() (net.Conn, error) {
	accepted, err := l.listener.Accept()
	if err != nil {
		return nil, &net.OpError{Op: "accept", Net: "tcp", Addr: l.Addr(), Err: err}
	}
	s := accepted.(*end).socket
	s.world.locked(func() { s.unaccepted = false })()
	return s, nil
}

func (l *socketListener) Close() error {
	w := l.listener.proc.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if !l.listener.close() {
		return &net.OpError{Op: "close", Net: "tcp", Addr: l.Addr(), Err: net.ErrClosed}
	}
	return nil
}
