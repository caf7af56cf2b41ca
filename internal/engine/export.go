package engine

import (
	"context"
	"slices"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Handler serves one method.
type Handler struct {
	Method *desc.Method
	// Serve calls Inbound.Accept before the user's code, and returns the reply.
	Serve func(ctx context.Context, in *Inbound) (*buffer.Buffer, error)
}

// A Mode says where handlers run. The zero Mode is invalid.
type Mode struct {
	NodeLoop bool
	Parallel bool
	Loop     *sched.Loop
}

// ServiceOptions say who may call a service, and what runs around its handlers.
type ServiceOptions struct {
	export.Access
	CrashOnPanic bool
	Chain        Chain
	// Detach, if set, is given the service in place of the node.
	Detach func(service string, call func(ctx context.Context, method string, request []byte) ([]byte, error))
}

// An Export is a service with its handlers.
type Export = export.Service[handler]

type handler struct {
	Handler
	options *ServiceOptions
	labels  context.Context // for the profiler
}

// NewExport returns a service that is not registered. A parallel one is fit for Config.Resolve.
func (n *Node) NewExport(service *desc.Service, mode Mode, options ServiceOptions, handlers []Handler) *Export {
	switch {
	case mode.NodeLoop:
		mode.Loop = n.loop
	case mode == Mode{}:
		panic("rpcgen: register " + service.Name + " with rpc.OnLoop, rpc.Parallel or rpc.On(loop)")
	}
	options.Chain = n.config.Incoming.Then(options.Chain)
	e := export.New[handler](service, mode.Loop, options.Access)
	for _, h := range handlers {
		e.Handle(h.Method, handler{h, &options, h.Method.Handling.Labels(mode.Loop)})
	}
	return e
}

// Register panics on a mistake in the program, as net/http does.
func (n *Node) Register(service *desc.Service, mode Mode, options ServiceOptions, handlers []Handler) *Export {
	e := n.NewExport(service, mode, options, handlers)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.services.Add(e) {
		n.watchLoop(e.Loop(), e.Queue())
	}
	for _, c := range n.sortedConns() {
		if route, ok := e.RouteFor(c.asCaller()); ok {
			c.lock.Lock()
			c.send(&frame.Frame{Kind: frame.Route, Payload: route.Encode()})
			c.lock.Unlock()
		}
	}
	return e
}

// Services returns the registered services, which only Register may add to.
func (n *Node) Services() *export.Table[handler] { return &n.services }

// Serves reports whether n takes new calls, and if e is not nil, to some method of e.
func (n *Node) Serves(e *Export) bool {
	if e != nil {
		return n.drainCtx.Err() == nil && e.Serves()
	}
	return n.drainCtx.Err() == nil && !isStuck(n.loop) && !slices.ContainsFunc(n.services.Loops(), isStuck)
}

// Resolves reports whether the node has a Config.Resolve.
func (n *Node) Resolves() bool { return n.config.Resolve != nil }

// AsCaller returns a handler's Caller as a service's rules of access see it.
func (p *Peer) AsCaller() export.Caller { return p.conn.asCaller() }
