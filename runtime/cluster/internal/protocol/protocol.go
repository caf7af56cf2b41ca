// Package protocol holds the calls between the members of an application.
//
//rpcgen:name rpcgen.cluster
package protocol

import "context"

//go:generate go tool rpcgen .

// A Card is what a member says of itself.
type Card struct {
	// Incarnation is its node's.
	Incarnation uint64
	// Joins tells one stay of that node in the application from the next.
	Joins uint64
	// Name is the address under which it found itself. Keys are routed by it.
	Name string
}

// Membership tells who is in an application.
//
//rpcgen:service
type Membership interface {
	// Greet fails unless the node is a member of app. It passes on the member's
	// Lamport time, so that the time outlives a restart of one member after another.
	Greet(ctx context.Context, app string) (card Card, time uint64, err error)
	// AwaitLeave returns when the stay that joins numbers is over.
	AwaitLeave(ctx context.Context, app string, joins uint64) error
}

// Voter is a member's part in the locks of the others. It refuses a caller
// whose view, a digest of the members, differs from its own.
//
//rpcgen:service
type Voter interface {
	// Time reads the member's Lamport clock.
	Time(ctx context.Context, app string, view uint64) (uint64, error)
	// Ask is Ricart and Agrawala's request, and its return is their reply.
	Ask(ctx context.Context, app string, view uint64, lock string, stamp uint64) error
}
