package stub

import (
	"context"
	"iter"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// ServerStreamSpec describes a method whose result is a stream.
type ServerStreamSpec[Req, Out any] struct {
	Name, GoName string
	Idempotent   bool
	Request      wire.Codec[Req]
	Out          wire.Codec[Out]
}

// ServerStream is a method whose result is a stream.
type ServerStream[Req, Out any] struct {
	base method[Req]
	out  call.Message[Out]
}

// NewServerStream returns the method that spec describes.
func NewServerStream[Req, Out any](service *Service, spec ServerStreamSpec[Req, Out]) *ServerStream[Req, Out] {
	m := new(ServerStream[Req, Out])
	define(&m.base, service, desc.MethodSpec{Name: spec.Name, GoName: spec.GoName, Shape: desc.ServerStream, Idempotent: spec.Idempotent}, spec.Request)
	call.Describe(&m.out, call.ResponseItem, m.base.method, spec.Out)
	return m
}

// Call encodes req now, and makes the call when the result is ranged over.
func (m *ServerStream[Req, Out]) Call(ctx context.Context, target rpc.Target, req Req) iter.Seq2[Out, error] {
	request := encode(&m.base, target, req)
	return call.Responses(ctx, &m.out, func(ctx context.Context) *call.StreamCall { return call.Open(ctx, request) })
}

// Handle binds the method to its implementation.
func (m *ServerStream[Req, Out]) Handle(serve func(context.Context, Req) iter.Seq2[Out, error]) Handler {
	return handle(&m.base, func(ctx context.Context, in *engine.Inbound, req Req) (*buffer.Buffer, error) {
		return nil, call.Respond(ctx, &m.out, in, serve(ctx, req))
	})
}

// ClientStreamSpec describes a method with a stream among its parameters.
type ClientStreamSpec[Req, In, Resp any] struct {
	Name, GoName string
	Idempotent   bool
	Request      wire.Codec[Req]
	In           wire.Codec[In]
	Response     wire.Codec[Resp]
}

// ClientStream is a method with a stream among its parameters.
type ClientStream[Req, In, Resp any] struct {
	base     method[Req]
	in       call.Message[In]
	response call.Message[Resp]
}

// NewClientStream returns the method that spec describes.
func NewClientStream[Req, In, Resp any](service *Service, spec ClientStreamSpec[Req, In, Resp]) *ClientStream[Req, In, Resp] {
	m := new(ClientStream[Req, In, Resp])
	define(&m.base, service, desc.MethodSpec{Name: spec.Name, GoName: spec.GoName, Shape: desc.ClientStream, Idempotent: spec.Idempotent}, spec.Request)
	call.Describe(&m.in, call.RequestItem, m.base.method, spec.In)
	call.Describe(&m.response, call.Response, m.base.method, spec.Response)
	return m
}

// Call sends items and waits for the response.
func (m *ClientStream[Req, In, Resp]) Call(ctx context.Context, target rpc.Target, req Req, items iter.Seq2[In, error]) (Resp, error) {
	stream := call.Open(ctx, encode(&m.base, target, req))
	call.Feed(&m.in, stream, items)
	return call.Result(&m.response, stream.Wait())
}

// Handle binds the method to its implementation.
func (m *ClientStream[Req, In, Resp]) Handle(serve func(context.Context, Req, iter.Seq2[In, error]) (Resp, error)) Handler {
	return handle(&m.base, func(ctx context.Context, in *engine.Inbound, req Req) (*buffer.Buffer, error) {
		resp, err := serve(ctx, req, call.Requests(ctx, &m.in, in))
		return call.Answer(&m.response, in, resp, err)
	})
}

// BidiStreamSpec describes a method with a stream each way.
type BidiStreamSpec[Req, In, Out any] struct {
	Name, GoName string
	Idempotent   bool
	Request      wire.Codec[Req]
	In           wire.Codec[In]
	Out          wire.Codec[Out]
}

// BidiStream is a method with a stream each way.
type BidiStream[Req, In, Out any] struct {
	base method[Req]
	in   call.Message[In]
	out  call.Message[Out]
}

// NewBidiStream returns the method that spec describes.
func NewBidiStream[Req, In, Out any](service *Service, spec BidiStreamSpec[Req, In, Out]) *BidiStream[Req, In, Out] {
	m := new(BidiStream[Req, In, Out])
	define(&m.base, service, desc.MethodSpec{Name: spec.Name, GoName: spec.GoName, Shape: desc.BidiStream, Idempotent: spec.Idempotent}, spec.Request)
	call.Describe(&m.in, call.RequestItem, m.base.method, spec.In)
	call.Describe(&m.out, call.ResponseItem, m.base.method, spec.Out)
	return m
}

// Call encodes req now, and makes the call when the result is ranged over.
func (m *BidiStream[Req, In, Out]) Call(ctx context.Context, target rpc.Target, req Req, items iter.Seq2[In, error]) iter.Seq2[Out, error] {
	request := encode(&m.base, target, req)
	return call.Responses(ctx, &m.out, func(ctx context.Context) *call.StreamCall {
		stream := call.Open(ctx, request)
		call.Feed(&m.in, stream, items)
		return stream
	})
}

// Handle binds the method to its implementation.
func (m *BidiStream[Req, In, Out]) Handle(serve func(context.Context, Req, iter.Seq2[In, error]) iter.Seq2[Out, error]) Handler {
	return handle(&m.base, func(ctx context.Context, in *engine.Inbound, req Req) (*buffer.Buffer, error) {
		return nil, call.Respond(ctx, &m.out, in, serve(ctx, req, call.Requests(ctx, &m.in, in)))
	})
}
