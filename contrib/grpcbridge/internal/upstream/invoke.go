package upstream

import (
	"cmp"
	"context"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding/gzip"
	grpcmetadata "google.golang.org/grpc/metadata"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// Invoke implements engine.Upstream. A one-way call is a unary one, since only the server's reply shows that it has started.
func (c *client) Invoke(ctx context.Context, call *engine.UpstreamCall) error {
	sched.GrowStack[sched.HTTPStack]()
	ctx, err := withMetadata(ctx, call.Metadata)
	if err != nil {
		return err
	}
	t := &attempts{Context: ctx, tracker: c.tracker}
	if call.Method.Streams() {
		return t.outcome(c.stream(t, call))
	}
	return t.outcome(c.unary(t, call))
}

// optionsOf has even a small request compressed, because a gRPC server answers in kind.
func optionsOf(call *engine.UpstreamCall) []grpc.CallOption {
	if call.Compress {
		return []grpc.CallOption{grpc.UseCompressor(gzip.Name)}
	}
	return nil
}

func (c *client) unary(ctx context.Context, call *engine.UpstreamCall) error {
	if carried := metadata.Of(ctx); carried == nil || carried.Responses == nil {
		return c.conn.Invoke(ctx, call.Method.Path(), call.Request(), &call.Reply, optionsOf(call)...)
	}
	var header, trailer grpcmetadata.MD
	err := c.conn.Invoke(ctx, call.Method.Path(), call.Request(), &call.Reply, append(optionsOf(call), grpc.Header(&header), grpc.Trailer(&trailer))...)
	first, tooLong := appendMetadata(nil, header, c.maxMetadata)
	if len(first) > 0 {
		first = metadata.EndHeader(first)
	}
	var tooMuch error
	call.ReplyMetadata, tooMuch = appendMetadata(first, trailer, c.maxMetadata)
	return cmp.Or(err, tooLong, tooMuch)
}

func (c *client) stream(ctx context.Context, call *engine.UpstreamCall) error {
	var feeder sync.WaitGroup
	defer feeder.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	shape := call.Method.Shape
	kind := &grpc.StreamDesc{ClientStreams: shape != desc.ServerStream, ServerStreams: shape != desc.ClientStream}
	if kind.ClientStreams && len(call.Request()) > 0 {
		ctx = grpcmetadata.AppendToOutgoingContext(ctx, parametersKey, string(call.Request()))
	}
	s, err := c.conn.NewStream(ctx, kind, call.Method.Path(), optionsOf(call)...)
	if err != nil {
		return err
	}
	if kind.ClientStreams {
		feeder.Go(func() { feed(ctx, s, call) })
	} else if s.SendMsg(call.Request()) == nil { // a failure shows in the response
		_ = s.CloseSend()
	}
	return c.receive(ctx, s, call)
}

// feed passes on the request stream. One that breaks off is not closed but
// cancelled with its call, so that the server cannot take it for complete.
func feed(ctx context.Context, s grpc.ClientStream, call *engine.UpstreamCall) {
	for {
		item, err := call.Receive(ctx)
		if err == io.EOF { //nolint:errorlint // an error that wraps it is not a clean end
			_ = s.CloseSend()
		}
		if err != nil || s.SendMsg(item) != nil { // a failure shows in the response
			return
		}
	}
}

// receive passes on the response, with its header and trailer.
func (c *client) receive(ctx context.Context, s grpc.ClientStream, call *engine.UpstreamCall) error {
	if md, _ := s.Header(); md != nil { // without one, the status says why
		header, err := appendMetadata(nil, md, c.maxMetadata)
		if err != nil {
			return err
		}
		call.SendHeader(header)
	}
	var err error
	if call.Method.Shape == desc.ClientStream {
		err = s.RecvMsg(&call.Reply)
	} else {
		var item *buffer.Buffer
		for err = s.RecvMsg(&item); err == nil; err = s.RecvMsg(&item) {
			if err := call.Send(ctx, item); err != nil {
				return err
			}
		}
		if err == io.EOF { //nolint:errorlint // an error that wraps it is not a clean end
			err = nil
		}
	}
	var tooMuch error
	call.ReplyMetadata, tooMuch = appendMetadata(nil, s.Trailer(), c.maxMetadata)
	return cmp.Or(err, tooMuch)
}
