// Package storerpc holds the calls to the embedded store.
//
//rpcgen:name rpcgen.durable
package storerpc

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
)

//go:generate go tool rpcgen .

// Store keeps records in the order of their keys' bytes.
//
//rpcgen:service
type Store interface {
	// Commit makes all the changes durably if all their conditions hold, and otherwise none.
	Commit(ctx context.Context, changes []record.Change) (record.Outcome, error)
	// List returns the first records whose keys are at least from and below to.
	//
	//rpcgen:idempotent
	List(ctx context.Context, from, to string, limit int) ([]record.Record, error)
}
