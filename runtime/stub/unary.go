package stub

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/group"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// UnarySpec describes a method with one request and one response. In every
// spec, GoName is set only if it differs from Name, the name in the schema.
type UnarySpec[Req, Resp any] struct {
	Name, GoName string
	Idempotent   bool
	Request      wire.Codec[Req]
	Response     wire.Codec[Resp]
}

// Unary is a method with one request and one response.
type Unary[Req, Resp any] struct {
	base     method[Req]
	response call.Message[Resp]
}

// NewUnary returns the method that spec describes.
func NewUnary[Req, Resp any](service *Service, spec UnarySpec[Req, Resp]) *Unary[Req, Resp] {
	m := new(Unary[Req, Resp])
	define(&m.base, service, desc.MethodSpec{Name: spec.Name, GoName: spec.GoName, Shape: desc.Unary, Idempotent: spec.Idempotent}, spec.Request)
	call.Describe(&m.response, call.Response, m.base.method, spec.Response)
	return m
}

// Call waits for the response.
func (m *Unary[Req, Resp]) Call(ctx context.Context, target rpc.Target, req Req) (Resp, error) {
	return call.Invoke(ctx, encode(&m.base, target, req), &m.response)
}

// Async runs done, unless it is nil, as a fiber with the outcome.
func (m *Unary[Req, Resp]) Async(ctx context.Context, target rpc.Target, req Req, done func(Resp, error)) {
	call.Async(ctx, encode(&m.base, target, req), &m.response, done)
}

// Future returns the outcome to come.
func (m *Unary[Req, Resp]) Future(ctx context.Context, target rpc.Target, req Req) *rpc.Future[Resp] {
	return (*rpc.Future[Resp])(call.NewFuture(ctx, encode(&m.base, target, req), &m.response))
}

// Broadcast calls every member, with one encoding of req.
func (m *Unary[Req, Resp]) Broadcast(ctx context.Context, target rpc.Target, req Req) *rpc.Replies[Resp] {
	return (*rpc.Replies[Resp])(group.StartBroadcast(ctx, encode(&m.base, target, req), &m.response))
}

// Handle binds the method to its implementation.
func (m *Unary[Req, Resp]) Handle(serve func(context.Context, Req) (Resp, error)) Handler {
	h := handle(&m.base, func(ctx context.Context, in *engine.Inbound, req Req) (*buffer.Buffer, error) {
		resp, err := serve(ctx, req)
		return call.Answer(&m.response, in, resp, err)
	})
	return withEncoded(h, &m.base, func(ctx context.Context, req Req) ([]byte, error) {
		resp, err := serve(ctx, req)
		if err != nil {
			return nil, err
		}
		return call.Marshal(&m.response, resp)
	})
}

// ErrorOnly drops the empty response of a method without results.
func ErrorOnly[T any](_ T, err error) error { return err }

// ErrorCallback adapts the callback of a method without results. Nil stays nil.
func ErrorCallback(done func(error)) func(struct{}, error) {
	if done == nil {
		return nil
	}
	return func(_ struct{}, err error) { done(err) }
}
