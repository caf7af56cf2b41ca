package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Handler serves one method.
type Handler struct {
	Method *Method
	// Serve calls Inbound.Accept before the user's code, and returns the reply.
	Serve func(ctx context.Context, in *Inbound) (*buffer.Buffer, error)
}

// A Mode says where handlers run. The zero Mode is invalid.
type Mode struct {
	NodeLoop bool
	Parallel bool
	Loop     *sched.Loop
}

// ServiceOptions say who may call a service, and what a panic does.
type ServiceOptions struct {
	// Allowed, unless nil, lists the only identities that may call.
	Allowed []string
	// Callbacks, if set, decides whether peers that this node dialled may call.
	Callbacks    *bool
	CrashOnPanic bool
	Interceptors []Interceptor
}

// An Export is a service that is registered on a node.
type Export struct {
	service   *Service
	options   ServiceOptions
	loop      *sched.Loop // nil for a parallel service
	queue     uint64      // numbers the loop for peers; 0 for a parallel service
	endpoints map[string]*endpoint
}

type endpoint struct {
	Handler
	export    *Export
	labels    context.Context // for the profiler
	withdrawn atomic.Bool
}

// NewExport returns a service that is not registered. A parallel one is fit for Config.Resolve.
func (n *Node) NewExport(service *Service, mode Mode, options ServiceOptions, handlers []Handler) *Export {
	e := &Export{service: service, options: options, loop: mode.Loop, endpoints: map[string]*endpoint{}}
	e.options.Interceptors = slices.Concat(n.config.ServerInterceptors, options.Interceptors)
	switch {
	case mode.NodeLoop:
		e.loop = n.loop
	case mode == Mode{}:
		panic("rpcgen: register " + service.Name + " with rpc.OnLoop, rpc.Parallel or rpc.On(loop)")
	}
	for _, h := range handlers {
		e.endpoints[h.Method.Name] = &endpoint{Handler: h, export: e, labels: h.Method.handling.Labels(e.loop)}
	}
	return e
}

// Register panics on a mistake in the program, as net/http does.
func (n *Node) Register(service *Service, mode Mode, options ServiceOptions, handlers []Handler) *Export {
	e := n.NewExport(service, mode, options, handlers)
	n.mu.Lock()
	defer n.mu.Unlock()
	services := maps.Clone(*n.services.Load())
	if services[service.Name] != nil {
		panic("rpcgen: the service " + service.Name + " is already registered on this node")
	}
	if e.loop != nil {
		if n.queues[e.loop] == 0 {
			n.queues[e.loop] = uint64(len(n.queues) + 1)
			n.watchLoop(e.loop, n.queues[e.loop])
		}
		e.queue = n.queues[e.loop]
	}
	services[service.Name] = e
	n.services.Store(&services)
	for _, c := range n.sortedConns() {
		if c.routesTo(e) {
			c.lock.Lock()
			c.send(&frame.Frame{Kind: frame.Route, Payload: e.route().Encode()})
			c.lock.Unlock()
		}
	}
	return e
}

// SetWithdrawn applies to the methods with the given Go names, or to all.
func (e *Export) SetWithdrawn(withdrawn bool, methods []string) {
	byGoName := map[string]*endpoint{}
	for _, end := range e.endpoints {
		byGoName[end.Method.GoName] = end
	}
	if len(methods) == 0 {
		methods = slices.Collect(maps.Keys(byGoName))
	}
	for _, name := range methods {
		if byGoName[name] == nil {
			panic(fmt.Sprintf("rpcgen: the service %s has no method %q", e.service.Name, name))
		}
		byGoName[name].withdrawn.Store(withdrawn)
	}
}

// admit decides whether the peer on c may call the service.
func (e *Export) admit(c *conn) *status.Error {
	o := &e.options
	named := slices.Contains(o.Allowed, c.identity.Name)
	if o.Allowed != nil && !named {
		return status.Errorf(status.PermissionDenied, "%s does not allow the identity %q", e.service.Name, c.identity.Name)
	}
	// A holder of this node's own secret could pose as anyone, so it is no outsider.
	callbacks := named || c.identity.SameKey
	if o.Callbacks != nil {
		callbacks = *o.Callbacks
	}
	if c.dialer != nil && !callbacks {
		return status.Errorf(status.PermissionDenied, "%s takes no calls over connections that its node made; register it with rpc.Callbacks(true) or rpc.Allow", e.service.Name)
	}
	return nil
}

// Has reports whether e, which may be nil, is registered on n.
func (n *Node) Has(e *Export) bool {
	return e != nil && e.service != nil && n.Exports()[e.service.Name] == e
}

// Allows reports whether a local caller with this identity may call e.
func (e *Export) Allows(name string) bool {
	return e.admit(&conn{origin: origin{identity: Identity{Name: name}}}) == nil
}

// Serves reports whether n takes new calls, and if e is not nil, to some method of e.
func (n *Node) Serves(e *Export) bool {
	if e == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		return n.drainCtx.Err() == nil && !n.hasStuckLoop()
	}
	if n.drainCtx.Err() != nil || e.loop != nil && (e.loop.Closed() || e.loop.Stuck()) {
		return false
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(e.endpoints)), func(end *endpoint) bool { return !end.withdrawn.Load() })
}

// Resolves reports whether the node has a Config.Resolve.
func (n *Node) Resolves() bool { return n.config.Resolve != nil }

// Exports returns the registered services by name. The map must not be changed.
func (n *Node) Exports() map[string]*Export { return *n.services.Load() }

// Service returns what e serves.
func (e *Export) Service() *Service { return e.service }

// Methods returns e's methods in the order of their names.
func (e *Export) Methods() (methods []*Method) {
	for _, name := range slices.Sorted(maps.Keys(e.endpoints)) {
		methods = append(methods, e.endpoints[name].Method)
	}
	return methods
}

// Withdrawn reports whether one of e's methods is.
func (e *Export) Withdrawn(m *Method) bool { return e.endpoints[m.Name].withdrawn.Load() }

// Admits reports whether a handler's Caller may call e.
func (e *Export) Admits(caller *Peer) bool { return e.admit(caller.conn) == nil }
