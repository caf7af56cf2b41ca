package engine

import (
	"github.com/rpcgen/rpcgen/internal/sched"
)

// Settings are what a node's options fill in, before a transport is chosen.
type Settings struct {
	Config
	// OnlyTCP and OnlyQUIC pin the protocol.
	OnlyTCP, OnlyQUIC bool
}

// A Simulator is a Host that also supplies the network, and whatever else it
// must, to the nodes that are made on it.
type Simulator interface {
	sched.Host
	// Configure sets the Transport and Identify, at least.
	Configure(*Config)
	// Adopt is told of each new node.
	Adopt(*Node)
}
