package engine

import (
	"bytes"
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Relay is a Dispatcher that hands each call, encoded, to a function. That calls done once, and watches ctx itself.
type Relay func(ctx context.Context, method *desc.Method, request []byte, done func(response []byte, err error, mayHaveRun bool))

// Members implements Dispatcher.
func (Relay) Members() []*Peer { return nil }

// Dispatch implements Dispatcher.
func (r Relay) Dispatch(c *Call, _ time.Duration, _ bool) *status.Error {
	if c.stream != nil {
		return status.Refusal(status.Unimplemented, "%s has a stream, which this target cannot carry", c.method.FullName())
	}
	ctx := c.ctx
	if c.method.Shape == desc.OneWay {
		ctx = context.WithoutCancel(ctx)
	}
	r(ctx, c.method, bytes.Clone(c.body.Data()), func(response []byte, err error, mayHaveRun bool) {
		if err != nil {
			c.Conclude(&Call{err: status.Failure(err, !mayHaveRun)})
		} else {
			c.Conclude(&Call{reply: buffer.Of(response)})
		}
	})
	return nil
}
