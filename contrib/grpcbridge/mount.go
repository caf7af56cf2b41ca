package grpcbridge

import (
	"context"
	"fmt"
	"math"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A GRPCServer is a *grpc.Server, or another server of grpc-go such as that of xDS.
type GRPCServer interface {
	grpc.ServiceRegistrar
	GetServiceInfo() map[string]grpc.ServiceInfo
	GracefulStop()
	Stop()
}

// A MountOption configures [Mount]. Every [HandlerOption] is one.
type MountOption interface{ configure(*mount) }

func (o HandlerOption) configure(m *mount) { o.apply(&m.gateway) }

type mountOption func(*mount)

func (o mountOption) configure(m *mount) { o(m) }

// LeaveRunning keeps the node's Shutdown from stopping the server. From the start of
// Shutdown on, new calls of the mounted services then fail with Unavailable.
func LeaveRunning() MountOption { return mountOption(func(m *mount) { m.leaveRunning = true }) }

// Health keeps a *health.Server of grpc-go told whether each mounted service is serving. It
// also reports the whole server as not serving while a loop is stuck, or the node is stopping it.
func Health[Status ~int32](server interface{ SetServingStatus(string, Status) }) MountOption {
	return mountOption(func(m *mount) {
		m.setHealth = func(service string, state uint64) { server.SetServingStatus(service, Status(state)) }
	})
}

type mount struct {
	gateway
	leaveRunning bool
	setHealth    func(service string, state uint64)
}

// Mount registers the given services of node on a gRPC server, which must not be serving yet. They stand
// beside its other services, under its credentials, interceptors and stats handlers, and its reflection
// describes them.
//
// Calls enter the node as a peer's do. A client has the identity in its verified certificate, or else
// [DefaultIdentity]. The node's Shutdown also stops the server gracefully, unless you give [LeaveRunning].
func Mount(server GRPCServer, node *rpc.Node, services []*rpc.Export, options ...MountOption) error {
	m := &mount{gateway: gateway{node: (*engine.Node)(node), maxRequest: math.MaxInt}}
	for _, option := range options {
		option.configure(m)
	}
	if err := m.setUp(server, services); err != nil {
		return fmt.Errorf("grpcbridge: %w", err)
	}
	return nil
}

func (m *mount) setUp(server GRPCServer, exports []*rpc.Export) error {
	if err := m.open(exports); err != nil {
		return err
	}
	taken := server.GetServiceInfo() // grpc-go would end the process
	for _, s := range m.descs() {
		if _, found := taken[s.Name]; found {
			return fmt.Errorf("the server has a service %s already", s.Name)
		}
	}
	if m.node.Resolves() {
		if err := reflection.Publish(context.Background(), m.descs()...); err != nil {
			m.node.Log().Warn("rpcgen: gRPC's reflection will not describe a mounted service", "error", err)
		}
	}
	for _, s := range m.services {
		server.RegisterService(m.describe(s), (*rpc.Export)(s.export))
	}
	if m.setHealth != nil {
		m.reportHealth(m.setHealth, !m.leaveRunning)
	}
	if !m.leaveRunning {
		m.node.AddShutdownHook(&serverDrain{stop: func(ctx context.Context) {
			defer context.AfterFunc(ctx, server.Stop)()
			server.GracefulStop()
		}})
	}
	return nil
}

func (m *mount) describe(s *bridgedService) *grpc.ServiceDesc {
	d := &grpc.ServiceDesc{ServiceName: s.export.Desc().Name, HandlerType: (*any)(nil), Metadata: s.descriptor.ParentFile().Path()}
	for _, b := range s.methods {
		method := newGRPCMethod(b, s.export, !m.leaveRunning)
		if in, out := b.descriptor.IsStreamingClient(), b.descriptor.IsStreamingServer(); in || out {
			d.Streams = append(d.Streams, grpc.StreamDesc{StreamName: b.method.Name, Handler: method.serveStream, ClientStreams: in, ServerStreams: out})
		} else {
			d.Methods = append(d.Methods, grpc.MethodDesc{MethodName: b.method.Name, Handler: method.serveUnary})
		}
	}
	return d
}
