package engine

import (
	"context"
	"crypto/x509"
	"maps"
	"slices"
	"strconv"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// A guestConn comes from within the process, on behalf of callers that have
// proved nothing to the node. It is not among the node's Callers, as it serves nothing.
type guestConn struct {
	transport.Conn
	name string
}

func (g guestConn) RemoteAddr() string { return g.name }

func (c *conn) isGuest() bool {
	_, guest := c.transport.(guestConn)
	return guest
}

// isAccepted reports whether c counts against the limit on connections.
func (c *conn) isAccepted() bool { return c.dialer == nil && !c.isGuest() }

type guestListener struct {
	transport.Listener
	name string
}

func (l guestListener) Accept() (transport.Conn, error) {
	c, err := l.Listener.Accept()
	return guestConn{c, l.name}, err
}

// toHost takes every address for that of the guest's host.
type toHost struct {
	transport.Transport
	addr string
}

func (t toHost) Dial(ctx context.Context, _ string) (transport.Conn, error) {
	return t.Transport.Dial(ctx, t.addr)
}

// NewGuest returns ways into n for calls under the identity name, which must not
// be empty. Each has a connection of its own from its first call on. They leave from
// another node, so that n's client interceptors do not vouch for them. Both ends
// of t are in this process.
func (n *Node) NewGuest(name string, t transport.Transport, ways int) ([]*Route, error) {
	l, err := t.Listen("node:0")
	if err != nil {
		return nil, err
	}
	guest := NewNode(Config{
		Host: n.host, Transport: toHost{t, l.Addr()}, Log: n.config.Log, Limits: n.limits, NoReflection: true,
		Identify: func([]*x509.Certificate) (Identity, error) { return Identity{}, nil },
	})
	n.accept(guestListener{l, name})
	n.Accompany(func(context.Context) {
		n.ended.Block("the node to close")
		guest.Close()
		l.Close()
	})
	routes := make([]*Route, ways)
	for i := range routes {
		routes[i] = &guest.Peer("node:" + strconv.Itoa(i+1)).route
	}
	return routes, nil
}

// PassOn passes on the call's response stream.
func (s *StreamCall) PassOn(send ItemSender) error { return s.call.stream.passOn(s.parent, send) }

// An Account counts what is held outside a node for one of its guests. It has
// a peer's share of the node's limit on memory.
type Account struct{ link link }

// NewAccount returns an empty account.
func (n *Node) NewAccount() *Account { return &Account{link{node: n}} }

// Hold counts bytes, unless they do not fit. Side names the node in that error.
func (a *Account) Hold(bytes int, side string) error {
	a.link.lock()
	defer a.link.unlock()
	if err := a.link.afford(bytes, side); err != nil {
		return err
	}
	a.link.charge(bytes)
	return nil
}

// Free undoes Hold.
func (a *Account) Free(bytes int) {
	a.link.lock()
	defer a.link.unlock()
	a.link.charge(-bytes)
	a.link.tell()
}

// Limits returns the node's limits, with their defaults filled in.
func (n *Node) Limits() Limits { return n.limits }

// Closed reports whether the node has begun to close.
func (n *Node) Closed() bool { return n.closed.Load() }

// Methods returns the methods of e in the order of their names, and whether e is registered on n.
func (n *Node) Methods(e *Export) (service *Service, methods []*Method, ours bool) {
	if e == nil || e.service == nil || (*n.services.Load())[e.service.Name] != e {
		return nil, nil, false
	}
	for _, name := range slices.Sorted(maps.Keys(e.endpoints)) {
		methods = append(methods, e.endpoints[name].Method)
	}
	return e.service, methods, true
}

// Allows reports whether a guest with this identity may call e.
func (e *Export) Allows(name string) bool {
	return e.admit(&conn{identity: Identity{Name: name}}) == nil
}

// Serves reports whether n takes new calls, and if e is not nil, to some method of e.
func (n *Node) Serves(e *Export) bool {
	if e == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		return n.drainCtx.Err() == nil && !n.hasStuckLoop()
	}
	if n.drainCtx.Err() != nil || e.loop != nil && (e.loop.Closed() || e.loop.Stuck()) {
		return false
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(e.endpoints)), func(end *endpoint) bool { return !end.withdrawn.Load() })
}

// Reflects reports whether the node describes its services to those who may call them.
func (n *Node) Reflects() bool { return !n.config.NoReflection }

// WithForeignMetadata is WithMetadata for all the pairs that fill adds, within the
// node's limit. Those that ctx has already come after them, and so win.
func (n *Node) WithForeignMetadata(ctx context.Context, fill func(add func(key, value string)) error) (context.Context, error) {
	b := make([]byte, 0, 128) // most clients' fits
	err := fill(func(key, value string) {
		if len(b) <= n.limits.Metadata {
			b = appendMetadata(b, key, value)
		}
	})
	if len(b) > n.limits.Metadata {
		err = Errorf(ResourceExhausted, "the metadata is over the server's limit of %d bytes", n.limits.Metadata)
	}
	out := newOutgoing(ctx)
	out.metadata = append(b, out.metadata...)
	return out, err
}
