package grpcgo

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/internal/stream"
)

var _ grpc.ServerStream = (*serverCall)(nil)

// Context implements grpc.ServerStream.
func (c *serverCall) Context() context.Context { return c.ctx }

// RecvMsg implements grpc.ServerStream.
func (c *serverCall) RecvMsg(v any) error {
	c.receiving.Lock()
	defer c.receiving.Unlock()
	data, err := c.next()
	if err != nil {
		return err
	}
	err = c.format.decode(&c.method.input, data, v)
	if c.method.clientStreams {
		c.stream.ReleaseItem() // the handler may pause for long
	}
	if err != nil {
		return c.fail(err)
	}
	c.registrar.settings.stats.received(c.ctx, false, v, len(data))
	return nil
}

// next returns the next encoded request.
func (c *serverCall) next() (data []byte, err error) {
	if !c.method.clientStreams {
		if c.requestRead {
			return nil, io.EOF
		}
		data, c.request, c.requestRead = c.request, nil, true
		return data, nil
	}
	if c.done == nil {
		c.done = c.waitCtx.Done()
	}
	select {
	case <-c.done: // Err would take a lock and read the clock for each item
		err = c.waitCtx.Err()
	default:
		data, err = c.stream.Receive(c.waitCtx)
	}
	if err != nil && err != io.EOF { //nolint:errorlint // only io.EOF itself is a clean end
		return nil, c.interrupted(err)
	}
	return data, err
}

// SendMsg implements grpc.ServerStream.
func (c *serverCall) SendMsg(v any) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	encoded, err := c.format.encode(&c.method.output, v)
	if err != nil {
		return c.fail(err)
	}
	size := encoded.Size()
	if err = c.begin(); err != nil {
		encoded.Release()
	} else if !c.method.serverStreams {
		err = c.keepReply(encoded)
	} else if err = c.stream.Send(c.waitCtx, encoded); err != nil {
		err = c.interrupted(err)
	}
	if err == nil {
		c.registrar.settings.stats.sent(c.ctx, false, v, size)
	}
	return err
}

// interrupted explains why the stream has stopped. If the call is still going, that fails it.
func (c *serverCall) interrupted(err error) error {
	if ended := c.waitCtx.Err(); ended != nil {
		return cmp.Or(c.failed(), toStatus(ended))
	}
	if errors.Is(err, stream.ErrOver) || errors.Is(err, context.DeadlineExceeded) {
		return toStatus(err) // the context is about to end by itself
	}
	return c.fail(toStatus(err))
}
