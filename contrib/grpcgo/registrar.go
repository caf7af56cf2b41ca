package grpcgo

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Registrar takes the place of a [grpc.Server]. Its services run on a node, each call
// on a goroutine of its own. The node listens, and its Shutdown is the graceful stop.
type Registrar struct {
	node        *engine.Node
	options     []grpc.ServerOption
	settings    serverSettings
	access      engine.ServiceOptions
	connections connections

	mu      sync.Mutex
	info    map[string]grpc.ServiceInfo
	exports []*rpc.Export
}

var _ grpc.ServiceRegistrar = (*Registrar)(nil)

// NewRegistrar returns what generated Register functions take, to serve on node.
//
// It honours grpc-go's options for interceptors, stats handlers, taps, codecs and the
// sizes of messages, and [ServiceOptions]. It panics on any other, and says what to use instead.
func NewRegistrar(node *rpc.Node, options ...grpc.ServerOption) *Registrar {
	mustAccept("NewRegistrar", checkGRPC())
	settings, err := readServerOptions(options)
	mustAccept("NewRegistrar", err)
	r := &Registrar{node: (*engine.Node)(node), options: slices.Clone(options), settings: settings, info: map[string]grpc.ServiceInfo{}}
	r.connections.stats = settings.stats
	settings.limits.warn(r.node)
	for _, option := range options {
		if ours, ok := option.(serviceOptions); ok {
			for _, o := range ours.options {
				opaque.Open(o)(&r.access)
			}
		}
	}
	return r
}

// RegisterService implements [grpc.ServiceRegistrar]. It may be called while the node
// listens. It panics if impl lacks a method, or if the node has the service already.
func (r *Registrar) RegisterService(sd *grpc.ServiceDesc, impl any) {
	if impl != nil && sd.HandlerType != nil {
		if wanted := reflect.TypeOf(sd.HandlerType).Elem(); !reflect.TypeOf(impl).Implements(wanted) {
			panic(fmt.Sprintf("grpcgo: the handler of %s is a %T, which does not satisfy %v", sd.ServiceName, impl, wanted))
		}
	}
	service, methods := describeService(sd, impl)
	info := grpc.ServiceInfo{Metadata: sd.Metadata}
	var handlers []engine.Handler
	add := func(m *method, run func(*serverCall) error) {
		info.Methods = append(info.Methods, grpc.MethodInfo{Name: m.Name, IsClientStream: m.clientStreams, IsServerStream: m.serverStreams})
		handlers = append(handlers, engine.Handler{Method: m.Method, Serve: func(ctx context.Context, in *engine.Inbound) (*buffer.Buffer, error) {
			return r.serve(ctx, in, m, run)
		}})
	}
	for _, unary := range sd.Methods {
		add(methods[unary.MethodName], func(c *serverCall) error {
			reply, err := unary.Handler(impl, c.ctx, c.RecvMsg, r.settings.unary)
			if err != nil {
				return err
			}
			c.in.AwaitRoom()
			return c.SendMsg(reply)
		})
	}
	for _, stream := range sd.Streams {
		m := methods[stream.StreamName]
		add(m, func(c *serverCall) error {
			if r.settings.stream == nil || !m.Streams() {
				return stream.Handler(impl, c)
			}
			return r.settings.stream(impl, c, &grpc.StreamServerInfo{FullMethod: m.path, IsClientStream: m.clientStreams, IsServerStream: m.serverStreams}, stream.Handler)
		})
	}
	export := r.node.Register(service, engine.Mode{Parallel: true}, r.access, handlers)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.info[sd.ServiceName], r.exports = info, append(r.exports, (*rpc.Export)(export))
}

// RegisterWith is for code from older generators, such as gogo/protobuf, whose Register
// functions take a [*grpc.Server]. It serves what register adds to the one that it is given.
func (r *Registrar) RegisterWith(register func(*grpc.Server)) {
	server := stoppedServer(r.options...)
	register(server)
	infos := server.GetServiceInfo()
	for _, name := range slices.Sorted(maps.Keys(infos)) {
		r.RegisterService(serviceOf(server, name, infos[name]))
	}
}

// GetServiceInfo is that of a [grpc.Server]. With it, gRPC's reflection service can be registered.
func (r *Registrar) GetServiceInfo() map[string]grpc.ServiceInfo {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.info)
}

// Exports returns the services in the order that they were registered, to withdraw them or to bridge them.
func (r *Registrar) Exports() []*rpc.Export {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.exports)
}
