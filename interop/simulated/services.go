package simulated

import "context"

//go:generate go tool rpcgen .

// A Store is what the tests' clients call.
//
//rpcgen:service
type Store interface {
	Do(ctx context.Context, command Command) (Result, error)
}

// A Command writes a key, or reads it if Value is empty.
type Command struct{ Key, Value string }

// A Result has the value that was read. A command that is Refused has had no effect.
type Result struct {
	Value   string
	Refused bool
}

// A Peer takes the messages of etcd's Raft.
//
//rpcgen:service
type Peer interface {
	//rpcgen:oneway
	Step(ctx context.Context, message []byte) error
}
