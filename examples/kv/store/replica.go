// Package store is a replicated key-value store that stays linearizable, with
// any number of writers, and answers as long as a majority of its replicas does.
//
// It is the algorithm of Attiya, Bar-Noy and Dolev (ABD): replicas never talk to
// each other, and a [Client] asks a majority, then tells a majority.
package store

import (
	"cmp"
	"context"
)

//go:generate go tool rpcgen .

// An Item is a value and its place in its key's history. Version 0 means no value.
type Item struct {
	Version uint64
	Value   string
}

// compare puts all writes to a key in one order. Writers that race may pick the
// same version; breaking the tie by value spares them needing unique names.
func compare(a, b Item) int {
	return cmp.Or(cmp.Compare(a.Version, b.Version), cmp.Compare(a.Value, b.Value))
}

// Replica is one copy of the store.
//
//rpcgen:service
type Replica interface {
	// Read returns the newest item that this replica has for key.
	//
	//rpcgen:idempotent
	Read(ctx context.Context, key string) (Item, error)
	// Write keeps item, unless this replica has a newer one.
	//
	//rpcgen:idempotent
	Write(ctx context.Context, key string, item Item) error
}

// Memory is a [Replica] to register with rpc.OnLoop, so it needs no lock.
//
// Clients count on a replica to keep what it has acknowledged. One that has lost
// its Memory must not rejoin; to allow restarts, Write would save to disk first.
type Memory map[string]Item

// Read implements [Replica].
func (m Memory) Read(_ context.Context, key string) (Item, error) { return m[key], nil }

// Write implements [Replica].
func (m Memory) Write(_ context.Context, key string, item Item) error {
	if compare(item, m[key]) > 0 {
		m[key] = item
	}
	return nil
}
