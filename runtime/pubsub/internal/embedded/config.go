// Package embedded is the dispatcher that runs inside a node, and its client.
package embedded

import (
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Config is a dispatcher's parameters, which package pubsub documents.
type Config struct {
	ByPriority, AtRandom              bool
	PublishingJoins, SubscribingJoins bool
	Keep                              bool
	IdleTime                          time.Duration
	Limits                            Limits
	Options                           []rpc.ServiceOption
}

// Limits are pubsub.Limits, with the defaults filled in.
type Limits struct {
	Backlog, Memory, Components, Subscriptions int
	Absence                                    time.Duration
}
