package grpcgo

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
	"github.com/rpcgen/rpcgen/internal/transport"
)

var (
	incomingKey = grpcconv.IncomingKey
	peerKey     = grpcconv.KeyOf(func(ctx context.Context) { peer.FromContext(ctx) })
	streamKey   = grpcconv.KeyOf(func(ctx context.Context) { grpc.ServerTransportStreamFromContext(ctx) })
)

// A serverContext adds grpc-go's values to a handler's context. It makes each only when asked, and most calls never ask.
type serverContext serverCall

func (c *serverContext) Deadline() (time.Time, bool) { return c.parent.Deadline() }
func (c *serverContext) Done() <-chan struct{}       { return c.parent.Done() }
func (c *serverContext) Err() error                  { return c.parent.Err() }

// String keeps fmt from reading fields that other goroutines write.
func (*serverContext) String() string { return "grpcgo handler context" }

// AfterFunc lets package context derive contexts from this one without a goroutine.
func (c *serverContext) AfterFunc(f func()) (stop func() bool) {
	if c.parent.Done() == c.handler.Done() {
		return c.handler.AfterFunc(f)
	}
	return context.AfterFunc(c.parent, f)
}

func (c *serverContext) Value(key any) any {
	switch key {
	case incomingKey:
		return (*serverCall)(c).incoming()
	case streamKey:
		return (*transportStream)(c)
	case peerKey:
		return (*serverCall)(c).peer()
	}
	v := c.parent.Value(key)
	if v == nil && c.tagged != nil {
		return c.tagged.Value(key)
	}
	return v
}

// mayBeBridged reports whether the call may have come through a server of grpc-go, which knows more of it than the node does.
func (c *serverCall) mayBeBridged() bool {
	_, direct := c.link.Transport().(transport.Socket)
	return !direct
}

func (c *serverCall) peer() *peer.Peer {
	if c.mayBeBridged() {
		if bridged, ok := peer.FromContext(c.parent); ok {
			return bridged
		}
	}
	return c.registrar.connections.of(c.link).peer
}

// A transportStream is what grpc.SetHeader, grpc.Method and their like find in a context.
type transportStream serverCall

func (s *transportStream) Method() string                  { return s.method.path }
func (s *transportStream) SetHeader(md metadata.MD) error  { return (*serverCall)(s).SetHeader(md) }
func (s *transportStream) SendHeader(md metadata.MD) error { return (*serverCall)(s).SendHeader(md) }
func (s *transportStream) SetTrailer(md metadata.MD) error { return (*serverCall)(s).setTrailer(md) }
