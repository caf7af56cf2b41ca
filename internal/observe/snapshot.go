package observe

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Snapshot is a node's state at about one moment.
type Snapshot struct {
	Services []ServiceState
	// Loops has the node's own first, and then those that serve its services.
	Loops []*sched.Loop
	// Peers includes the connections that have ended while their handlers run on.
	Peers []PeerState
	// Total sums the peers' queues.
	Total Queues
	// Memory is the bytes that count against MemoryLimit.
	Memory, MemoryLimit int
	Uptime              time.Duration
}

// A ServiceState describes a registered service.
type ServiceState struct {
	Name               string
	Loop               *sched.Loop // nil for a parallel service
	Methods, Withdrawn []string
	Allowed            []string
}

// A Phase is where a connection is in its life.
type Phase uint8

// The phases.
const (
	Open Phase = iota
	Connecting
	Draining
	// Left means that it was drained and ended: its caller shut down, or it reached its maximum age.
	Left
	// HungUp means that its caller closed it with no call in flight. Over TCP, a killed process does that too.
	HungUp
	// Lost means that it ended in any other way.
	Lost
	// Unreachable means that the last dial failed.
	Unreachable
)

// A PeerState describes a connection, or a peer that wants one.
type PeerState struct {
	Addr, Identity string
	// Incarnation is zero without a connection.
	Incarnation uint64
	Dialled     bool
	Phase       Phase
	// Reason says why there is no connection.
	Reason    string
	Transport string
	// RoundTrip is zero if the transport does not know it.
	RoundTrip time.Duration
	Queues
}

// Queues count calls by where they are.
type Queues struct {
	// Waiting calls have arrived and not started. Running ones are in their handlers.
	Waiting, Running int
	// Queued calls wait for a connection or for credit. Sent ones wait for replies.
	Queued, Sent int
	UnsentBytes  int
}

// Add sums two counts.
func (q *Queues) Add(more Queues) {
	q.Waiting += more.Waiting
	q.Running += more.Running
	q.Queued += more.Queued
	q.Sent += more.Sent
	q.UnsentBytes += more.UnsentBytes
}

// A CallState describes a call in flight.
type CallState struct {
	Method, Peer string
	Incoming     bool
	// State is a name from Queues, in lower case.
	State string
	// Age is negative for a call that began before the node had an observer.
	Age      time.Duration
	Deadline time.Time
	// Abandoned says why nobody waits for a running handler's reply any more.
	Abandoned *status.Error
	// Goroutine runs a parallel handler. It is zero if the age is unknown.
	Goroutine int64
}

// Usage is what a node holds at one moment.
type Usage struct {
	Connections int
	// Incoming counts calls that are queued or running, and Outgoing those that are queued or sent.
	Incoming, Outgoing int
	Streams            int
	// Memory is the bytes that count against the limit.
	Memory int
	// Accepting counts the connections on which a new call may still arrive.
	Accepting int
}
