package engine

import (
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
