package engine

import (
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// An Identity is who a peer has proved to be.
type Identity struct {
	Name string
	// SameKey means that the peer holds the very secret that this node holds.
	SameKey bool
}

func (c *conn) identify() (Identity, error) {
	if c.local != nil {
		return Identity{Name: c.local.Identity}, nil
	}
	identity, err := c.node.config.Identify(c.transport.PeerCertificates())
	if err != nil {
		return identity, status.Errorf(status.Unauthenticated, "%w", err)
	}
	return identity, nil
}

// Reverify ends the connections of peers whose credentials have stopped being good.
func (n *Node) Reverify() {
	conns, _ := n.snapshot()
	for _, c := range conns {
		if _, err := c.identify(); err != nil {
			c.close(status.Failure(err, false))
		}
	}
}

// Renew is the gentle Reverify. Connections whose peer's credentials have stopped
// being good finish their calls, while new calls go over new connections.
func (n *Node) Renew() {
	conns, _ := n.snapshot()
	for _, c := range conns {
		if _, err := c.identify(); err == nil {
			continue
		}
		if c.dialer != nil {
			// A dialer that leaves must also stop its own calls, as if it had been asked to.
			c.lock.Lock()
			c.onDrainFrame(&frame.Frame{Kind: frame.Away, Flags: frame.Expired})
			c.lock.Unlock()
		}
		c.leave()
	}
}
