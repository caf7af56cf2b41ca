package rpc

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
)

// An EncodedCall is a call without streams, as a stub has encoded it.
type EncodedCall struct {
	// Service and Method are the names in the schema.
	Service, Method string
	Request         []byte
}

// Relay returns a target whose calls are handed to carry, for a layer that routes or records
// calls itself. [Detach] gives the other end. The target has no members to broadcast to.
//
// Carry runs inside the stub, so an async stub waits if it does. It must call done exactly once, from any
// goroutine, and decides what the end of ctx means, which may have come already. An error is [NotExecuted] unless mayHaveRun.
func Relay(node *Node, carry func(ctx context.Context, call EncodedCall, done func(response []byte, err error, mayHaveRun bool))) Target {
	route := (*engine.Node)(node).NewRoute(engine.Relay(func(ctx context.Context, m *desc.Method, request []byte, done func([]byte, error, bool)) {
		carry(ctx, EncodedCall{m.Service.Name, m.Name, request}, done)
	}), nil)
	return configured{opaque.Of(&route)}
}

// Detach makes a generated Register function serve nothing and return nil. In its place, take is given
// the service's name and a function that runs one of its methods, on the caller's goroutine and inside the incoming
// interceptors and inspectors, whose Peer is the [Caller] of ctx. That fails with [Unimplemented] for a method that is unknown or has a stream.
// Its error is [NotExecuted] if an interceptor has refused the call.
func Detach(take func(service string, call func(ctx context.Context, method string, request []byte) (response []byte, err error))) ServiceOption {
	return ServiceOption{opaque.Of(func(o *engine.ServiceOptions) { o.Detach = take })}
}
