package stub

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// ServiceSpec describes a service.
type ServiceSpec struct {
	// Name is the full name in the schema.
	Name string
	// Schema describes the methods and their messages.
	Schema string
	// Source is the package's *.rpc.proto, for a service that is a Go interface.
	Source string
	// Protos, if the service has protobuf messages, returns the encoded
	// FileDescriptorSet that declares them, and those named that an Any may hold.
	Protos func(inAny ...string) []byte
	// Forms are those of the types in the messages.
	Forms []Form
}

// A Service is shared by all the stubs of one interface.
type Service struct{ service desc.Service }

// NewService returns the service that spec describes.
func NewService(spec ServiceSpec) *Service {
	return &Service{desc.Service{Name: spec.Name, Schema: spec.Schema, Source: spec.Source, Protos: spec.Protos, Forms: openForms(spec.Forms)}}
}

// A Handler is a method bound to its implementation.
type Handler struct {
	handler engine.Handler
	// encoded is the same for rpc.Detach. It is nil if the method has a stream.
	encoded func(ctx context.Context, request []byte) ([]byte, error)
}

// Register serves a service on node.
func Register(node *rpc.Node, service *Service, mode rpc.Mode, options []rpc.ServiceOption, handlers ...Handler) *rpc.Export {
	var chosen engine.ServiceOptions
	for _, option := range options {
		opaque.Open(option)(&chosen)
	}
	if chosen.Detach != nil {
		chosen.Detach(service.service.Name, func(ctx context.Context, method string, request []byte) ([]byte, error) {
			for _, h := range handlers {
				if h.handler.Method.Name == method && h.encoded != nil {
					return (*engine.Node)(node).ServeDetached(ctx, chosen.Chain, h.handler.Method, request, h.encoded)
				}
			}
			return nil, rpc.Errorf(rpc.Unimplemented, "%s has no method %s without streams", service.service.Name, method)
		})
		return nil
	}
	bound := make([]engine.Handler, len(handlers))
	for i, h := range handlers {
		bound[i] = h.handler
	}
	return (*rpc.Export)((*engine.Node)(node).Register(&service.service, opaque.Open(mode), chosen, bound))
}

// method is what all shapes share: the name, and the request that opens a call.
type method[Req any] struct {
	method  *desc.Method
	request call.Message[Req]
}

func define[Req any](m *method[Req], service *Service, spec desc.MethodSpec, request wire.Codec[Req]) {
	spec.Service = &service.service
	m.method = desc.NewMethod(spec)
	call.Describe(&m.request, call.Request, m.method, request)
}

func encode[Req any](m *method[Req], target rpc.Target, req Req) engine.Request {
	o := engine.Request{Route: opaque.Open(target), Method: m.method}
	o.Body, o.Err = call.Encode(&m.request, o.Route.Node(), req)
	return o
}

func handle[Req any](m *method[Req], serve func(context.Context, *engine.Inbound, Req) (*buffer.Buffer, error)) Handler {
	return Handler{handler: engine.Handler{Method: m.method, Serve: func(ctx context.Context, in *engine.Inbound) (*buffer.Buffer, error) {
		req, err := call.Accept(&m.request, in)
		if err != nil {
			return nil, err
		}
		return serve(ctx, in, req)
	}}}
}

func withEncoded[Req any](h Handler, m *method[Req], serve func(context.Context, Req) ([]byte, error)) Handler {
	h.encoded = func(ctx context.Context, request []byte) ([]byte, error) {
		req, err := call.Unmarshal(&m.request, request)
		if err != nil {
			return nil, err
		}
		return serve(ctx, req)
	}
	return h
}
