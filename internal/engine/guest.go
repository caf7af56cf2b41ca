package engine

import (
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Guest is a caller that has reached the process in some other way than a transport. It has a connection
// without frames: its calls go straight to the inboxes, so every rule for a peer's calls holds for them.
// Whoever makes it must keep new calls away from a node that shuts down.
type Guest struct {
	conn     *conn
	bindings map[*desc.Method]*binding // guarded by the peer's lock
}

// NewGuest returns a guest at addr, under an identity that its maker vouches for.
func (n *Node) NewGuest(addr, identity string) *Guest {
	c := newConn(newPeerLock(n), &noWire{addr, Local{Identity: identity}}, nil)
	c.identity.Name, c.credit.Budget = identity, c.lock.memory.Budget()
	c.theirs.Features, c.theirs.MaxMetadata = frame.FeatureHeader, n.limits.Metadata
	c.refusal = status.Refusal(status.Unimplemented, "the caller at %s is not a node, and takes no calls", addr)
	n.mu.Lock()
	n.conns[c] = struct{}{}
	n.mu.Unlock()
	if n.closed.Load() {
		c.close(errNodeClosed)
	}
	return &Guest{conn: c, bindings: map[*desc.Method]*binding{}}
}

// Ended reports whether the guest's connection has.
func (g *Guest) Ended() bool { return g.conn.caller.ended.Ready() }

// Leave ends the connection unless it has calls, and reports whether it did.
func (g *Guest) Leave() bool { return g.conn.closeIfIdle() }

func (c *conn) closeIfIdle() bool {
	c.lock.Lock()
	idle := c.inbound.Len() == 0
	c.lock.Unlock()
	if idle {
		c.close(status.Errorf(status.Unavailable, "it was idle"))
	}
	return idle
}

// Reserve counts bytes that are held for the guest outside the node against its share of
// the memory, or with a negative number, frees them. Side names the node in the error.
func (g *Guest) Reserve(bytes int, side string) *status.Error {
	c := g.conn
	c.lock.Lock()
	defer c.lock.Unlock()
	if bytes > 0 {
		if err := c.lock.memory.Afford(bytes, side); err != nil {
			return err
		}
	}
	c.lock.memory.Charge(bytes)
	c.lock.memory.Sync() // the connection may be gone
	return nil
}

func (g *Guest) binding(m *desc.Method) *binding {
	b := g.bindings[m]
	if b == nil {
		b = &binding{conn: g.conn, declared: frame.Declaration{Service: m.Service.Name, Method: m.Name, Schema: m.Schema()}}
		g.bindings[m] = b
	}
	return b
}
