package sim

import (
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/rpcgen/rpcgen/internal/memnet"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A listener holds a port, for rpcgen's connections or for sockets. It is guarded by the world.
type listener struct {
	proc       *process
	host, port string
	sockets    bool
	protocol   // of its connections
	backlog    memnet.Backlog[*end]
}

// bind takes the port, or a free one in place of 0.
func (l *listener) bind(host, port string) error {
	p, w := l.proc, l.proc.world
	w.mu.Lock()
	defer w.mu.Unlock()
	w.explorer.changeAnswer(p)
	if w.cluster.resolve(host, p.node) != p.node {
		return fmt.Errorf("this simulated node is called %s: %w", p.node, syscall.EADDRNOTAVAIL)
	}
	if port == "0" || port == "" {
		port = p.freePort()
	}
	if port == "" || p.listeners[port] != nil {
		return os.NewSyscallError("bind", syscall.EADDRINUSE)
	}
	if p.listeners == nil {
		p.listeners = map[string]*listener{}
	}
	l.host, l.port, p.listeners[port] = host, port, l
	return nil
}

// hears reports whether a dial of host, a name of the listener's node, gets to it.
func (l *listener) hears(host string) bool {
	return !l.sockets || isWildcard(l.host) || isLoopback(l.host) == (isLoopback(host) || isWildcard(host))
}

func (l *listener) Addr() string { return net.JoinHostPort(l.proc.node.name, l.port) }

func (l *listener) Accept() (transport.Conn, error) { return l.backlog.Accept(&l.proc.world.mu) }

func (l *listener) Close() { l.proc.world.locked(func() { l.close() })() }

// close reports whether the listener was open.
func (l *listener) close() bool {
	if l.proc.listeners[l.port] != l {
		return false
	}
	l.proc.world.explorer.touchAll()
	delete(l.proc.listeners, l.port)
	for _, e := range l.backlog.Close() {
		if l.sockets {
			e.socket.close()
		} else {
			e.close("the listener is closed")
		}
	}
	return true
}
