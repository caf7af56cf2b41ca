package rpc

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/intercept"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
)

// An Inspector is an interceptor that sees a call's messages, and can replace its error.
// It runs for each call that the side's interceptors have let through, with the context that they returned.
type Inspector func(ctx context.Context, call CallInfo) Inspection

// An Inspection is what an [Inspector] wants to see of one call. Each function may be nil,
// and one that panics fails the call with Internal. For an outgoing call, none may wait.
//
// A message is a copy that is decoded for the inspectors, so changing it has no effect. It is the
// protobuf message of a method from a .proto file. For a method from Go, it is a struct of the
// parameters, the result or a struct of the results, or a stream's item. A method without
// parameters or results has no such message.
type Inspection struct {
	// Request sees the request and each item of a request stream. Response sees the response or each
	// item of a response stream, and in a stream may run beside Request. An error for the request fails
	// the call, not executed. One for the response takes its place, and one for an item ends its stream.
	Request, Response func(message any) error
	// End is given the outcome, and returns the error to fail with, or nil to change nothing. It cannot replace
	// the error for a handler's panic. A caller's End may come before the last items of the response are read.
	End func(error) error
}

func (i Inspector) join(c *engine.Chain) {
	c.Inspectors = append(c.Inspectors, func(ctx context.Context, call engine.CallInfo) intercept.Hooks {
		return intercept.Hooks(i(ctx, describe(call)))
	})
}

// InspectOutgoing adds an inspector to the calls that the node makes.
func InspectOutgoing(i Inspector) NodeOption {
	return nodeOption(func(s *setup.Settings) { i.join(&s.Outgoing) })
}

// InspectIncoming adds an inspector to the calls that the node serves.
func InspectIncoming(i Inspector) NodeOption {
	return nodeOption(func(s *setup.Settings) { i.join(&s.Incoming) })
}

// Inspect adds an inspector to one service, after the node's.
func Inspect(i Inspector) ServiceOption {
	return ServiceOption{opaque.Of(func(o *engine.ServiceOptions) { i.join(&o.Chain) })}
}
