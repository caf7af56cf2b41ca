package grpcgo

import (
	"bytes"
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
	rpcmetadata "github.com/rpcgen/rpcgen/internal/metadata"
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

// Package metadata hands out only copies of these.
var impliedContentType, impliedUserAgent = []string{contentType}, []string{"rpcgen"}

// incoming returns the request's metadata, which must not be changed.
func (c *serverCall) incoming() metadata.MD {
	if c.mayBeBridged() {
		if bridged, ok := c.parent.Value(incomingKey).(metadata.MD); ok {
			return bridged
		}
	}
	d := c.metadata.Load()
	if d == nil {
		d = c.registrar.connections.of(c.link).decode(c.handler.EncodedMetadata())
		c.metadata.Store(d)
	}
	return d.md
}

type decodedMetadata struct {
	encoded []byte
	md      metadata.MD
}

// decode adds the keys that grpc-go always has, so that callers need not send them.
// A caller often sends the same metadata again and again, and then it is decoded once.
func (c *connection) decode(encoded []byte) *decodedMetadata {
	if last := c.lastMetadata.Load(); last != nil && bytes.Equal(last.encoded, encoded) {
		return last
	}
	d := &decodedMetadata{encoded, rpcmetadata.Decode(encoded)}
	if d.md == nil {
		d.md = metadata.MD{}
	}
	imply := func(key string, values []string) {
		if d.md[key] == nil {
			d.md[key] = values
		}
	}
	imply(authorityKey, c.authority)
	imply(contentTypeKey, impliedContentType)
	imply(userAgentKey, impliedUserAgent)
	c.lastMetadata.Store(d)
	return d
}

// A transportStream is what grpc.SetHeader, grpc.Method and their like find in a context.
type transportStream serverCall

func (s *transportStream) Method() string                  { return s.method.path }
func (s *transportStream) SetHeader(md metadata.MD) error  { return (*serverCall)(s).SetHeader(md) }
func (s *transportStream) SendHeader(md metadata.MD) error { return (*serverCall)(s).SendHeader(md) }
func (s *transportStream) SetTrailer(md metadata.MD) error { return (*serverCall)(s).setTrailer(md) }
