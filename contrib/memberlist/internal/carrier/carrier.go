// Package carrier holds the calls that carry gossip.
//
//rpcgen:name rpcgen.memberlist
package carrier

import "context"

//go:generate go tool rpcgen .

// Gossip takes memberlist's messages.
//
//rpcgen:service
type Gossip interface {
	// Packet stands for a datagram.
	Packet(ctx context.Context, data []byte) error
	// Exchange stands for a connection, on which one side speaks and then the other.
	Exchange(ctx context.Context, request []byte) ([]byte, error)
}
