// Package memnet is a transport in memory. It works inside a
// testing/synctest bubble, where real sockets would stop the clock.
package memnet

import (
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Network connects the transports made from it. The zero value is ready.
type Network struct {
	// OneLane makes connections like TCP's: one lane, and no keep-alive.
	OneLane bool

	mu        sync.Mutex
	listeners map[string]*listener
	ports     int
	conns     map[*conn]struct{}
}

// Transport returns an endpoint that presents the given certificates, unchecked.
func (n *Network) Transport(certificates ...*x509.Certificate) transport.Transport {
	return endpoint{n, certificates}
}

// Each calls f for the dialling end of every open connection, so that a test can break it.
func (n *Network) Each(f func(Link)) {
	n.mu.Lock()
	open := slices.Collect(maps.Keys(n.conns))
	n.mu.Unlock()
	for _, c := range open {
		f(Link{c})
	}
}

func (n *Network) freeAddr(host string) string {
	if host == "" {
		host = "memory"
	}
	for {
		n.ports++
		if addr := net.JoinHostPort(host, strconv.Itoa(n.ports)); n.listeners[addr] == nil {
			return addr
		}
	}
}

type endpoint struct {
	network      *Network
	certificates []*x509.Certificate
}

func (endpoint) Close() {}

func (e endpoint) Listen(addr string) (transport.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	n := e.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if port == "0" {
		addr = n.freeAddr(host)
	}
	if n.listeners[addr] != nil {
		return nil, fmt.Errorf("listen %s: address already in use", addr)
	}
	if n.listeners == nil {
		n.listeners, n.conns = map[string]*listener{}, map[*conn]struct{}{}
	}
	l := &listener{endpoint: e, addr: addr}
	n.listeners[addr] = l
	return l, nil
}

func (e endpoint) Dial(ctx context.Context, addr string) (transport.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	n := e.network
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[addr]
	if l == nil {
		return nil, fmt.Errorf("dial %s: connection refused", addr)
	}
	near := &conn{network: n, remote: addr, certificates: l.certificates}
	far := &conn{network: n, remote: n.freeAddr("caller"), certificates: e.certificates}
	join(near, far)
	n.conns[near] = struct{}{}
	l.backlog.Add(far)
	return near, nil
}

type listener struct {
	endpoint
	addr    string
	backlog Backlog[*conn]
}

func (l *listener) Addr() string { return l.addr }

func (l *listener) Accept() (transport.Conn, error) { return l.backlog.Accept(&l.network.mu) }

func (l *listener) Close() {
	l.network.mu.Lock()
	if l.network.listeners[l.addr] == l {
		delete(l.network.listeners, l.addr)
	}
	unaccepted := l.backlog.Close()
	l.network.mu.Unlock()
	for _, c := range unaccepted {
		c.Close("the listener is closed")
	}
}
