package engine

import "github.com/rpcgen/rpcgen/internal/frame"

// An Identity is who a peer has proved to be.
type Identity struct {
	Name string
	// Equal means that the peer holds the very secret that this node holds.
	Equal bool
}

func (c *conn) identify() (Identity, error) {
	if guest, ok := c.transport.(guestConn); ok {
		return Identity{Name: guest.name}, nil
	}
	if end := c.bridged(); end != nil {
		_, name := end.foreign.Server()
		return Identity{Name: name}, nil
	}
	identity, err := c.node.config.Identify(c.transport.PeerCertificates())
	if err != nil {
		return identity, Errorf(Unauthenticated, "%w", err)
	}
	return identity, nil
}

// Reverify ends the connections of peers whose credentials have stopped being good.
func (n *Node) Reverify() {
	conns, _ := n.snapshot()
	for _, c := range conns {
		if _, err := c.identify(); err != nil {
			c.close(failure(err, false))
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
			c.link.lock()
			c.onDrainFrame(&frame.Frame{Kind: frame.Away, Flags: frame.Expired})
			c.link.unlock()
		}
		c.leave()
	}
}
