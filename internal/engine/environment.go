package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// Settings are what a node's options fill in, before a transport is chosen.
type Settings struct {
	Config
	// OnlyTCP and OnlyQUIC pin the protocol.
	OnlyTCP, OnlyQUIC bool
	// Made, if set, is told of the node before anything else can use it.
	Made func(*Node)
}

// A Simulator is a Host that also supplies the network, and whatever else it
// must, to the nodes that are made on it.
type Simulator interface {
	sched.Simulator
	// Configure sets the Transport and Identify, at least.
	Configure(*Config)
	// Adopt is told of each new node.
	Adopt(*Node)
}

// Warn logs for the node's transport, within the node's rate.
func (n *Node) Warn(message string, args ...any) { n.warn(message, args...) }

// Accompany runs f on a goroutine, with a context that ends when the node closes.
func (n *Node) Accompany(f func(context.Context)) { n.host.Go(sched.Plumbing, func() { f(n.ctx) }) }

// Renew is the gentle Reverify. Connections whose peer's credentials have stopped
// being good finish their calls, while new calls go over new connections.
func (n *Node) Renew() {
	conns, _ := n.snapshot()
	for _, c := range conns {
		if _, err := n.config.Identify(c.transport.PeerCertificates()); err == nil {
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
