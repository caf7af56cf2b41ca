// Package planted holds small services with classic bugs in them, each beside
// its fix. Its tests show that the simulator finds every one.
package planted

import "context"

//go:generate go tool rpcgen .

// Counter is a number to add to.
//
//rpcgen:service
type Counter interface {
	// Add returns the new total. The request names the addition.
	Add(ctx context.Context, request string, amount int) (total int, err error)
}

// An Item is a value and its version.
type Item struct {
	Version int
	Value   string
}

// Cell holds one item.
//
//rpcgen:service
type Cell interface {
	Read(ctx context.Context) (Item, error)
	Write(ctx context.Context, item Item) error
	//rpcgen:oneway
	Notify(ctx context.Context, item Item) error
}

// Arbiter grants something to one owner at a time: a lock, a lease or a vote.
//
//rpcgen:service
type Arbiter interface {
	// Acquire returns a number that grows with each grant, or 0 for a refusal.
	Acquire(ctx context.Context, owner string) (token int, err error)
}

// Peer is a process in Ricart and Agrawala's algorithm for mutual exclusion.
//
//rpcgen:service
type Peer interface {
	//rpcgen:oneway
	Request(ctx context.Context, from string, clock int) error
	//rpcgen:oneway
	Grant(ctx context.Context) error
}
