// Package mail holds the services that package cluster's tests call.
package mail

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/cluster"
)

//go:generate go tool rpcgen .

// Inbox takes letters.
//
//rpcgen:service
type Inbox interface {
	//rpcgen:oneway
	Post(ctx context.Context, text string) error
	// Forward posts text to another inbox, and returns the reference as it came.
	Forward(ctx context.Context, to cluster.Ref[Inbox], text string) (cluster.Ref[Inbox], error)
}
