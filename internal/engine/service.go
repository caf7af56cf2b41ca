package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// A Service is what generated code says of one.
type Service struct {
	Name   string
	Schema string
	Source string
	Protos func(inAny ...string) []byte
	Forms  []Form
}

// A Shape says which messages a method exchanges.
type Shape uint8

// The shapes.
const (
	Unary Shape = iota
	OneWay
	ServerStream
	ClientStream
	BidiStream
)

// MethodSpec is what generated code says of a method.
type MethodSpec struct {
	Service    *Service
	Name       string
	GoName     string
	Shape      Shape
	Idempotent bool
}

// A Method is shared by all the nodes of a process.
type Method struct {
	MethodSpec
	fullName              string
	awaiting              string // what a parked caller waits for
	handling, callingBack sched.Activity
	schema                func() []byte
}

// NewMethod is cheap: the method's schema is worked out when first needed.
func NewMethod(spec MethodSpec) *Method {
	m := &Method{MethodSpec: spec, fullName: spec.Service.Name + "/" + spec.Name}
	if m.GoName == "" {
		m.GoName = m.Name
	}
	m.awaiting = "the reply to " + m.fullName
	m.handling = sched.Activity{Role: "handler", Method: m.fullName}
	m.callingBack = sched.Activity{Role: "callback", Method: m.fullName}
	m.schema = sync.OnceValue(func() []byte {
		// A service without a schema, which no generator writes, is not compared.
		described, _ := schema.Method(spec.Service.Schema, spec.Name)
		return described
	})
	return m
}

// FullName returns "package.Service/Method".
func (m *Method) FullName() string { return m.fullName }

// A Handler serves one method.
type Handler struct {
	Method *Method
	// Serve calls Message.Accept before the user's code, and returns the reply.
	Serve func(ctx context.Context, in *Inbound) (*Buffer, error)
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

// Register panics on a mistake in the program, as net/http does.
func (n *Node) Register(service *Service, mode Mode, options ServiceOptions, handlers []Handler) *Export {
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
			c.link.lock()
			c.send(&frame.Frame{Kind: frame.Route, Payload: appendRoute(nil, e)})
			c.link.unlock()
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
func (e *Export) admit(c *conn) *Error {
	o := &e.options
	named := slices.Contains(o.Allowed, c.identity.Name)
	if o.Allowed != nil && !named {
		return Errorf(PermissionDenied, "%s does not allow the identity %q", e.service.Name, c.identity.Name)
	}
	// A holder of this node's own secret could pose as anyone, so it is no outsider.
	callbacks := named || c.identity.Equal
	if o.Callbacks != nil {
		callbacks = *o.Callbacks
	}
	if c.dialer != nil && !callbacks {
		return Errorf(PermissionDenied, "%s takes no calls over connections that its node made; register it with rpc.Callbacks(true) or rpc.Allow", e.service.Name)
	}
	return nil
}

// A binding is a method that the peer has declared.
type binding struct {
	conn            *conn
	service, method string
	schema          []byte
	// Once the service exists, either endpoint and inbox or refusal is set for good.
	endpoint *endpoint
	inbox    *inbox
	refusal  *Error
	// largeReply is the size of the method's last large one, if any. Such a method
	// waits while large replies are backed up.
	largeReply atomic.Int32
	paused     atomic.Bool // by the peer
}

func readDeclaration(payload []byte) (*binding, error) {
	b := new(binding)
	err := frame.Fields(payload, func(f frame.Field) {
		switch f.Number {
		case declareService:
			b.service = string(f.Bytes)
		case declareMethod:
			b.method = string(f.Bytes)
		case declareSchema:
			b.schema = slices.Clone(f.Bytes)
		}
	})
	return b, err
}

func (c *conn) onDeclare(f *frame.Frame) error {
	b, err := readDeclaration(f.Payload)
	if err != nil || f.Method != uint64(len(c.bindings)) {
		return frame.ErrMalformed
	}
	b.conn = c
	c.bindings = append(c.bindings, b)
	return c.remember(len(f.Payload))
}

// resolve finds b's handler, and compares the two sides' schemas once.
func (c *conn) resolve(b *binding) *Error {
	if b.endpoint != nil || b.refusal != nil {
		return b.refusal
	}
	if end := c.bridged(); end != nil {
		end.bind(b)
		return nil
	}
	e := (*c.node.services.Load())[b.service]
	if e == nil && b.service == Reflection.Name && !c.isGuest() {
		e = c.node.reflection()
	}
	if e == nil {
		return Errorf(Unimplemented, "the peer has no service %.200q", b.service)
	}
	theirs := b.schema
	c.declared -= len(theirs)
	b.schema = nil
	if b.refusal = e.admit(c); b.refusal != nil {
		return b.refusal
	}
	end := e.endpoints[b.method]
	if end == nil {
		b.refusal = Errorf(Unimplemented, "the peer's %s has no method %.200q", b.service, b.method)
		return b.refusal
	}
	if ours := end.Method.schema(); !slices.Equal(theirs, ours) {
		if err := schema.Compatible(theirs, ours); err != nil {
			b.refusal = Errorf(FailedPrecondition, "the two sides' versions of %s are incompatible: %w", end.Method.fullName, err)
			return b.refusal
		}
	}
	b.endpoint, b.inbox = end, c.inbox(e.loop)
	return nil
}
