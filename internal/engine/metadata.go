package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/status"
)

// SendHeader makes the response's metadata so far its header. A stream sends
// that at once, if its caller can take it. Any other has it in its reply.
func (h *HandlerContext) SendHeader() error {
	c, x := h.binding.conn, h.extras()
	// The peer's lock first, so that the reply cannot overtake the header.
	c.lock.Lock()
	defer c.lock.Unlock()
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case h.replied.Load() || h.returned.Load():
		return status.Errorf(status.FailedPrecondition, "the call has no response left to send metadata with")
	case x.sentHeader:
		return status.Errorf(status.FailedPrecondition, "the response's metadata can be sent ahead only once")
	case len(x.replyMetadata) > c.theirs.MaxMetadata:
		return status.OverLimit("the response's metadata", len(x.replyMetadata), c.theirs.MaxMetadata, "receiver")
	}
	x.sentHeader = true
	if s := x.stream; s == nil || c.theirs.Features&frame.FeatureHeader == 0 {
		x.replyMetadata = metadata.EndHeader(x.replyMetadata)
	} else {
		if c.streams[s.id] == s {
			c.sendBulk(&frame.Frame{Kind: frame.Header, ID: s.id, Metadata: x.replyMetadata})
		}
		x.replyMetadata = nil
	}
	return nil
}

func (c *conn) onHeader(f *frame.Frame) error {
	call := c.calls.Get(f.ID)
	if call == nil {
		return nil // it was abandoned
	}
	s := call.stream
	if s == nil || len(f.Metadata) > c.node.limits.Metadata {
		return frame.ErrMalformed
	}
	s.mu.Lock()
	repeated := s.header != nil
	s.header, s.used = append([]byte{}, f.Metadata...), true
	s.mu.Unlock()
	if repeated {
		return errors.New("a stream has a second header")
	}
	if carried := metadata.Of(call.ctx); carried != nil {
		carried.Responses.Add(f.Metadata)
	}
	c.lock.raise(&s.readable)
	return nil
}

// AwaitHeader waits for the first sign of the response, and reports whether its
// header has come. Only the receiver of the call's items may use it.
func (s *Stream) AwaitHeader() (header map[string][]string, came bool) {
	for {
		s.mu.Lock()
		header, begun := s.header, len(s.arrived) > 0 || s.blocked || s.inputEnd != nil
		s.mu.Unlock()
		if header != nil || begun || s.readable.Wait(context.Background(), "a stream's header") != nil {
			return metadata.Decode(header), header != nil
		}
	}
}

// Metadata returns what the request carried.
func (h *HandlerContext) Metadata() map[string][]string {
	if x := h.rare.Load(); x != nil {
		return metadata.Decode(x.metadata)
	}
	return nil
}

// AddReplyMetadata adds a pair to the response.
func (h *HandlerContext) AddReplyMetadata(key, value string) error {
	x := h.extras()
	x.mu.Lock()
	defer x.mu.Unlock()
	if h.replied.Load() || h.returned.Load() {
		return status.Errorf(status.FailedPrecondition, "the call has no response left to add metadata to")
	}
	added := metadata.Append(slices.Clip(x.replyMetadata), key, value)
	if limit := h.binding.conn.node.limits.Metadata; len(added) > limit {
		return status.OverLimit("the response's metadata", len(added), limit, "sender")
	}
	x.replyMetadata = added
	return nil
}
