package upstream

import (
	"cmp"
	"context"
	"io"
	"sync"

	"google.golang.org/grpc"
	grpcmetadata "google.golang.org/grpc/metadata"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// Carry implements engine.Courier. A one-way call is a unary one, since only the server's reply shows that it has started.
func (c *courier) Carry(ctx context.Context, e *engine.Errand) error {
	sched.GrowStack[sched.HTTPStack]()
	ctx, err := withMetadata(ctx, e.Metadata)
	if err != nil {
		return err
	}
	t := &trip{Context: ctx}
	if e.Method.Streams() {
		return t.outcome(c.converse(t, e))
	}
	return t.outcome(c.ask(t, e))
}

func (c *courier) ask(ctx context.Context, e *engine.Errand) error {
	if carried := metadata.Of(ctx); carried == nil || carried.Responses == nil {
		return c.conn.Invoke(ctx, e.Method.Path(), e.Request(), &e.Reply)
	}
	var header, trailer grpcmetadata.MD
	err := c.conn.Invoke(ctx, e.Method.Path(), e.Request(), &e.Reply, grpc.Header(&header), grpc.Trailer(&trailer))
	first, tooLong := appendMetadata(nil, header, c.maxMetadata)
	if len(first) > 0 {
		first = metadata.EndHeader(first)
	}
	var tooMuch error
	e.ReplyMetadata, tooMuch = appendMetadata(first, trailer, c.maxMetadata)
	return cmp.Or(err, tooLong, tooMuch)
}

func (c *courier) converse(ctx context.Context, e *engine.Errand) error {
	var feeder sync.WaitGroup
	defer feeder.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	shape := e.Method.Shape
	kind := &grpc.StreamDesc{ClientStreams: shape != desc.ServerStream, ServerStreams: shape != desc.ClientStream}
	if kind.ClientStreams && len(e.Request()) > 0 {
		ctx = grpcmetadata.AppendToOutgoingContext(ctx, parametersKey, string(e.Request()))
	}
	s, err := c.conn.NewStream(ctx, kind, e.Method.Path())
	if err != nil {
		return err
	}
	if kind.ClientStreams {
		feeder.Go(func() { feed(ctx, s, e) })
	} else if s.SendMsg(e.Request()) == nil { // a failure shows in the response
		_ = s.CloseSend()
	}
	return c.receive(ctx, s, e)
}

// feed passes on the request stream. One that breaks off is not closed but
// cancelled with its call, so that the server cannot take it for complete.
func feed(ctx context.Context, s grpc.ClientStream, e *engine.Errand) {
	for {
		item, err := e.Receive(ctx)
		if err == io.EOF { //nolint:errorlint // an error that wraps it is not a clean end
			_ = s.CloseSend()
		}
		if err != nil || s.SendMsg(item) != nil { // a failure shows in the response
			return
		}
	}
}

// receive passes on the response, with its header and trailer.
func (c *courier) receive(ctx context.Context, s grpc.ClientStream, e *engine.Errand) error {
	if md, _ := s.Header(); md != nil { // without one, the status says why
		header, err := appendMetadata(nil, md, c.maxMetadata)
		if err != nil {
			return err
		}
		e.SendHeader(header)
	}
	var err error
	if e.Method.Shape == desc.ClientStream {
		err = s.RecvMsg(&e.Reply)
	} else {
		var item *buffer.Buffer
		for err = s.RecvMsg(&item); err == nil; err = s.RecvMsg(&item) {
			if err := e.Send(ctx, item); err != nil {
				return err
			}
		}
		if err == io.EOF { //nolint:errorlint // an error that wraps it is not a clean end
			err = nil
		}
	}
	var tooMuch error
	e.ReplyMetadata, tooMuch = appendMetadata(nil, s.Trailer(), c.maxMetadata)
	return cmp.Or(err, tooMuch)
}
