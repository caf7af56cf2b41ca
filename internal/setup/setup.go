// Package setup is where a node's options meet, from whichever package they come.
package setup

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// Settings are what a node's options fill in, before a transport is chosen.
type Settings struct {
	engine.Config
	// OnlyTCP and OnlyQUIC pin the protocol.
	OnlyTCP, OnlyQUIC bool
	NoReflection      bool
	// Dialers are by scheme.
	Dialers map[string]Dialer
	// Instrument and Made, if set, are told of the node before anything else can use it.
	Instrument, Made func(*engine.Node)
}

// A Dialer connects n to an address of one scheme.
type Dialer func(ctx context.Context, n *engine.Node, hostPort string) (transport.Conn, error)

// A Simulator is a Host that also supplies the network, and whatever else it
// must, to the nodes that are made on it.
type Simulator interface {
	sched.Simulator
	// Configure sets the Transport and Identify, at least.
	Configure(*engine.Config)
	// Adopt is told of each new node.
	Adopt(*engine.Node)
}
