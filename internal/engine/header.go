package engine

import (
	"errors"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/metadata"
)

// SendHeader makes the metadata of a handler's response so far its header. A stream
// sends that at once, if its caller can take it. Any other call has it in its reply.
func SendHeader(h *handlerctx.Context) error {
	c, id := connOf(h), h.Stream()
	c.lock.Lock() // so that the reply cannot overtake the header
	defer c.lock.Unlock()
	ahead := id != 0 && c.theirs.Features&frame.FeatureHeader != 0
	header, err := h.EndHeader(c.theirs.MaxMetadata, ahead)
	switch in := c.inbound.Get(id); {
	case err != nil || !ahead:
	case in != nil && in.downstream != nil:
		c.lock.raise(in.downstream.Stream().TakeHeader(header))
	case c.streams[id] != nil:
		c.sendBulk(&frame.Frame{Kind: frame.Header, ID: id, Metadata: header})
	}
	return err
}

func (c *conn) onHeader(f *frame.Frame) error {
	call := c.calls.Get(f.ID)
	if call == nil {
		return nil // it was abandoned
	}
	if call.stream == nil || len(f.Metadata) > c.node.limits.Metadata {
		return frame.ErrMalformed
	}
	return c.takeHeader(call, f.Metadata)
}

func (c *conn) takeHeader(call *Call, header []byte) error {
	wake := call.stream.TakeHeader(header)
	if wake == nil {
		return errors.New("a stream has a second header")
	}
	if carried := metadata.Of(call.ctx); carried != nil {
		carried.Responses.Add(header)
	}
	c.lock.raise(wake)
	return nil
}
