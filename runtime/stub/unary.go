package stub

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/engine"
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
	response engine.Message[Resp]
}

// NewUnary returns the method that spec describes.
func NewUnary[Req, Resp any](service *Service, spec UnarySpec[Req, Resp]) *Unary[Req, Resp] {
	m := new(Unary[Req, Resp])
	m.base.init(service, engine.MethodSpec{Name: spec.Name, GoName: spec.GoName, Shape: engine.Unary, Idempotent: spec.Idempotent}, spec.Request)
	describe(&m.response, "the response", m.base.method, spec.Response)
	return m
}

// Call waits for the response.
func (m *Unary[Req, Resp]) Call(ctx context.Context, target rpc.Target, req Req) (Resp, error) {
	route, body, err := m.base.encode(target, req)
	return engine.Invoke(ctx, route, m.base.method, body, err, &m.response)
}

// Async runs done, unless it is nil, as a fiber with the outcome.
func (m *Unary[Req, Resp]) Async(ctx context.Context, target rpc.Target, req Req, done func(Resp, error)) {
	route, body, err := m.base.encode(target, req)
	engine.Async(ctx, route, m.base.method, body, err, &m.response, done)
}

// Future returns the outcome to come.
func (m *Unary[Req, Resp]) Future(ctx context.Context, target rpc.Target, req Req) *rpc.Future[Resp] {
	route, body, err := m.base.encode(target, req)
	return (*rpc.Future[Resp])(engine.NewFuture(ctx, route, m.base.method, body, err, &m.response))
}

// Broadcast calls every member, with one encoding of req.
func (m *Unary[Req, Resp]) Broadcast(ctx context.Context, group *rpc.Group, req Req) *rpc.Replies[Resp] {
	_, body, err := m.base.encode(group, req)
	return (*rpc.Replies[Resp])(engine.StartBroadcast(ctx, (*engine.Group)(group), m.base.method, body, err, &m.response))
}

// Handle binds the method to its implementation.
func (m *Unary[Req, Resp]) Handle(serve func(context.Context, Req) (Resp, error)) Handler {
	return m.base.handle(func(ctx context.Context, in *engine.Inbound, req Req) (*engine.Buffer, error) {
		resp, err := serve(ctx, req)
		return m.response.Answer(in, resp, err)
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
