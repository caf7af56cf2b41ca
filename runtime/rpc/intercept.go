package rpc

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
)

// CallInfo describes a call to an [Interceptor] or an [Inspector].
type CallInfo struct {
	// Service and Method are the names in the schema, such as "kv.Store" and "Get".
	Service, Method string
	// Peer is the other side. It is nil for an outgoing call to one member of a group.
	Peer *Peer
	// Incoming is true on the side that serves the call.
	Incoming                      bool
	OneWay, Streaming, Idempotent bool
}

// An Interceptor sees each call begin: in the stub, once for each member of a
// broadcast, or where the handler will run, before the arguments are decoded.
//
// It returns the context for the call to go on with, and optionally end, which is
// given the outcome and must not wait. Or it returns an error, and the call fails
// with that, not executed.
type Interceptor func(ctx context.Context, call CallInfo) (_ context.Context, end func(error), _ error)

func describe(call engine.CallInfo) CallInfo {
	m := call.Method
	return CallInfo{
		Service: m.Service.Name, Method: m.Name, Peer: (*Peer)(call.Peer), Incoming: call.Incoming,
		OneWay: m.Shape == desc.OneWay, Streaming: m.Streams(), Idempotent: m.Idempotent,
	}
}

func (i Interceptor) join(c *engine.Chain) {
	c.Interceptors = append(c.Interceptors, func(ctx context.Context, call engine.CallInfo) (context.Context, func(error), error) {
		return i(ctx, describe(call))
	})
}

// InterceptOutgoing adds an interceptor to the calls that the node makes.
func InterceptOutgoing(i Interceptor) NodeOption {
	return nodeOption(func(s *setup.Settings) { i.join(&s.Outgoing) })
}

// InterceptIncoming adds an interceptor to the calls that the node serves.
func InterceptIncoming(i Interceptor) NodeOption {
	return nodeOption(func(s *setup.Settings) { i.join(&s.Incoming) })
}

// Intercept adds an interceptor to one service, after the node's.
func Intercept(i Interceptor) ServiceOption {
	return ServiceOption{opaque.Of(func(o *engine.ServiceOptions) { i.join(&o.Chain) })}
}
