package engine

import (
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

func (c *conn) identify() (export.Identity, error) {
	if c.bridge != nil {
		return export.Identity{Name: c.bridge.identity}, nil
	}
	identity, err := c.node.config.Identify(c.transport.PeerCertificates())
	if err != nil {
		return identity, status.Errorf(status.Unauthenticated, "%w", err)
	}
	return identity, nil
}

// Reverify ends the connections of peers whose credentials have stopped being good.
func (n *Node) Reverify() {
	for _, c := range n.openConns() {
		if _, err := c.identify(); err != nil {
			c.close(status.Failure(err, false))
		}
	}
}

// Renew is the gentle Reverify. Connections whose peer's credentials have stopped
// being good finish their calls, while new calls go over new connections.
func (n *Node) Renew() {
	for _, c := range n.openConns() {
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

// asCaller is the peer as a service's rules of access see it.
func (c *conn) asCaller() export.Caller {
	return export.Caller{Identity: c.identity, Dialled: c.dialer != nil}
}
