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

// OneWaySpec describes a method without a response.
type OneWaySpec[Req any] struct {
	Name, GoName string
	Request      wire.Codec[Req]
}

// OneWay is a method without a response.
type OneWay[Req any] struct{ base method[Req] }

// NewOneWay returns the method that spec describes.
func NewOneWay[Req any](service *Service, spec OneWaySpec[Req]) *OneWay[Req] {
	m := new(OneWay[Req])
	define(&m.base, service, desc.MethodSpec{Name: spec.Name, GoName: spec.GoName, Shape: desc.OneWay}, spec.Request)
	return m
}

// Send queues the call.
func (m *OneWay[Req]) Send(ctx context.Context, target rpc.Target, req Req) error {
	return call.Send(ctx, encode(&m.base, target, req))
}

// Broadcast queues the call for every member, with one encoding of req.
func (m *OneWay[Req]) Broadcast(ctx context.Context, target rpc.Target, req Req) error {
	return group.SendAll(ctx, encode(&m.base, target, req))
}

// Handle binds the method to its implementation.
func (m *OneWay[Req]) Handle(serve func(context.Context, Req) error) Handler {
	h := handle(&m.base, func(ctx context.Context, _ *engine.Inbound, req Req) (*buffer.Buffer, error) {
		return nil, serve(ctx, req)
	})
	return withEncoded(h, &m.base, func(ctx context.Context, req Req) ([]byte, error) { return nil, serve(ctx, req) })
}
