package engine

import (
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Downstream is a client of another protocol, whose calls a bridge brings to the node. It has a connection
// without frames: its calls go straight to the inboxes, so every rule for a peer's calls holds for them.
// Whoever makes it must keep new calls away from a node that shuts down.
type Downstream struct {
	conn     *conn
	bindings map[*desc.Method]*binding // guarded by the peer's lock
}

// NewDownstream returns a client at addr, under an identity that its maker vouches for.
func (n *Node) NewDownstream(addr, identity string) *Downstream {
	c := newConn(newPeerLock(n), &bridgeConn{addr: addr, identity: identity}, nil)
	c.identity.Name, c.credit.Budget = identity, c.lock.memory.Budget()
	c.theirs.Features, c.theirs.MaxMetadata = frame.FeatureHeader, n.limits.Metadata
	c.refusal = status.Refusal(status.Unimplemented, "the caller at %s is not a node, and takes no calls", addr)
	n.mu.Lock()
	n.conns[c] = struct{}{}
	n.mu.Unlock()
	if n.closed.Load() {
		c.close(errNodeClosed)
	}
	return &Downstream{conn: c, bindings: map[*desc.Method]*binding{}}
}

// Ended reports whether the client's connection has.
func (d *Downstream) Ended() bool { return d.conn.caller.ended.Ready() }

// Leave ends the connection unless it has calls, and reports whether it did.
func (d *Downstream) Leave() bool { return d.conn.closeIfIdle() }

func (c *conn) closeIfIdle() bool {
	c.lock.Lock()
	idle := c.inbound.Len() == 0
	c.lock.Unlock()
	if idle {
		c.close(status.Errorf(status.Unavailable, "it was idle"))
	}
	return idle
}

// Reserve counts bytes that are held for the client outside the node against its share of
// the memory, or with a negative number, frees them. Side names the node in the error.
func (d *Downstream) Reserve(bytes int, side string) *status.Error {
	c := d.conn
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

func (d *Downstream) binding(m *desc.Method) *binding {
	b := d.bindings[m]
	if b == nil {
		b = &binding{conn: d.conn, declared: frame.Declaration{Service: m.Service.Name, Method: m.Name, Schema: m.Schema()}}
		d.bindings[m] = b
	}
	return b
}
