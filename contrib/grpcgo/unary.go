package grpcgo

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/engine"
	rpcstatus "github.com/rpcgen/rpcgen/internal/status"
)

var spareUnaries = sync.Pool{New: func() any { return new(clientCall) }}

func (c *Conn) invoke(ctx context.Context, path string, request, reply any, options []grpc.CallOption) error {
	m := calledMethod(methodKey{path: path, retries: !c.settings.noRetries})
	if m != nil && m.Streams() {
		return c.invokeStream(ctx, path, request, reply, options)
	}
	u := spareUnaries.Get().(*clientCall)
	u.conn, u.method = c, m
	var o outcome
	if o.err = u.begin(ctx, path, shape{}, options); o.err == nil {
		o.err = u.exchange(request, reply, &o)
	}
	u.end(&o)
	*u = clientCall{}
	spareUnaries.Put(u)
	return o.err
}

// invokeStream calls a streaming method with one message each way, as gRPC's protocol allows.
func (c *Conn) invokeStream(ctx context.Context, path string, request, reply any, options []grpc.CallOption) error {
	stream, err := c.newStream(ctx, new(grpc.StreamDesc), path, options)
	if err != nil {
		return err
	}
	if err := stream.SendMsg(request); err != nil {
		return err
	}
	return stream.RecvMsg(reply)
}

func (c *clientCall) exchange(request, reply any, o *outcome) error {
	handlers := c.conn.settings.stats
	body, err := c.format.encode(&c.method.input, request)
	if err != nil {
		return err
	}
	handlers.sent(c.ctx, true, request, body.Size())
	encoded, failure := c.attempt(body, o)
	// The connection that the call waited for may have ended before the call could be sent.
	for failure != nil && c.settings.waitForReady && failure.Code == rpcstatus.Unavailable && failure.Unstarted && !c.conn.isConnected() {
		if _, err = c.conn.connect(c.ctx, true); err == nil {
			body, err = c.format.encode(&c.method.input, request)
		}
		if err != nil {
			return err
		}
		encoded, failure = c.attempt(body, o)
	}
	defer encoded.Release()
	if c.reportHeader(o.header); failure != nil {
		return toStatus(failure)
	}
	if err := c.format.decode(&c.method.output, encoded.Data(), reply); err != nil {
		return err
	}
	handlers.received(c.ctx, true, reply, encoded.Size())
	return nil
}

func (c *clientCall) attempt(body *buffer.Buffer, o *outcome) (reply *buffer.Buffer, failure *rpcstatus.Error) {
	call.InvokeRaw(c.carrying, engine.Request{Route: c.route(), Method: c.method.Method, Body: body},
		func(started *engine.Call) {
			c.open.call = started
			c.conn.calls.add(&c.open)
		},
		func(finished *engine.Call) {
			c.conn.calls.remove(&c.open)
			reply, failure, o.link = finished.TakeReply(), finished.Failure(), finished.Link()
			if c.wantsMetadata() {
				o.header, o.trailer = c.replyMetadata(finished, failure == nil)
			}
		})
	return reply, failure
}
