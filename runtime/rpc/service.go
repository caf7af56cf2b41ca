package rpc

import (
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A Mode says where a service's handlers run. There is no default.
type Mode struct{ box[engine.Mode] }

var (
	// OnLoop runs handlers as fibers on the node's loop, in the order that each
	// peer called them. They need no locks, and must not block.
	OnLoop = Mode{opaque.Of(engine.Mode{NodeLoop: true})}
	// Parallel runs each call on a goroutine of its own, in no order, as gRPC does.
	Parallel = Mode{opaque.Of(engine.Mode{Parallel: true})}
)

// On is [OnLoop] with another loop, to use more cores or to keep services apart.
func On(l *loop.Loop) Mode { return Mode{opaque.Of(engine.Mode{Loop: opaque.Open(l)})} }

// A ServiceOption configures a generated Register function.
type ServiceOption struct {
	box[func(*engine.ServiceOptions)]
}

// Allow lets only peers with one of these identities call the service.
func Allow(identities ...string) ServiceOption {
	return ServiceOption{opaque.Of(func(o *engine.ServiceOptions) {
		o.Allowed = append(append([]string{}, o.Allowed...), identities...)
	})}
}

// Callbacks says whether a peer may call the service over a connection that
// this node made to it. By default only two kinds of peer may: one that [Allow]
// names, and one that holds the same root key as this node.
func Callbacks(allowed bool) ServiceOption {
	return ServiceOption{opaque.Of(func(o *engine.ServiceOptions) { o.Callbacks = &allowed })}
}

// CrashOnPanic makes a handler's panic end the process, and not just fail its call.
func CrashOnPanic() ServiceOption {
	return ServiceOption{opaque.Of(func(o *engine.ServiceOptions) { o.CrashOnPanic = true })}
}

// An Export is a registered service.
type Export engine.Export

// Withdraw refuses calls to the methods with these Go names, or with none, to
// the whole service. Refused calls fail with [Unavailable], not executed; running
// ones finish. It panics on a name that the service lacks.
func (e *Export) Withdraw(methods ...string) { (*engine.Export)(e).SetWithdrawn(true, methods) }

// Restore undoes [Export.Withdraw], for these methods or for all.
func (e *Export) Restore(methods ...string) { (*engine.Export)(e).SetWithdrawn(false, methods) }
