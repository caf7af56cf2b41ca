package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/rpcgen/rpcgen/internal/frame"
)

// metadataHeaderEnd, in a reply's metadata, follows the pairs that are its header.
const metadataHeaderEnd = 3

// SendHeader makes the response's metadata so far its header. A stream sends
// that at once, if its caller can take it. Any other has it in its reply.
func (h *HandlerContext) SendHeader() error {
	c, x := h.binding.conn, h.extras()
	// The link first, so that the reply cannot overtake the header.
	c.link.lock()
	defer c.link.unlock()
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case h.replied.Load() || h.returned.Load():
		return Errorf(FailedPrecondition, "the call has no response left to send metadata with")
	case x.sentHeader:
		return Errorf(FailedPrecondition, "the response's metadata can be sent ahead only once")
	case len(x.replyMetadata) > c.theirs.maxMetadata:
		return overLimit("the response's metadata", len(x.replyMetadata), c.theirs.maxMetadata, "receiver")
	}
	x.sentHeader = true
	if s := x.stream; s == nil || c.theirs.features&featureHeader == 0 {
		x.replyMetadata = frame.AppendNumber(slices.Clip(x.replyMetadata), metadataHeaderEnd, 1)
	} else {
		if c.streams[s.id] == s {
			c.sendBulk(&frame.Frame{Kind: frame.Header, ID: s.id, Metadata: x.replyMetadata})
		}
		x.replyMetadata = nil
	}
	return nil
}

func (c *conn) onHeader(f *frame.Frame) error {
	call := c.calls.get(f.ID)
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
	if out, ok := call.ctx.Value(outgoingKey{}).(*outgoing); ok {
		out.captured.add(f.Metadata)
	}
	c.link.raise(&s.readable)
	return nil
}

// AwaitHeader waits for the first sign of the response, and reports whether its
// header has come. Only the receiver of the call's items may use it.
func (s *StreamCall) AwaitHeader() (header map[string][]string, came bool) {
	for stream := s.call.stream; ; {
		stream.mu.Lock()
		header, begun := stream.header, len(stream.arrived) > 0 || stream.blocked || stream.inputEnd != nil
		stream.mu.Unlock()
		if header != nil || begun || stream.readable.Wait(context.Background(), "a stream's header") != nil {
			return decodeMetadata(header), header != nil
		}
	}
}

// SplitMetadata is CaptureMetadata for one call, whose reply may hold a header too.
func SplitMetadata(ctx context.Context) (context.Context, func() (header, trailer map[string][]string)) {
	ctx, c := withCapture(ctx)
	return ctx, func() (header, trailer map[string][]string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		var before, after []byte
		_ = frame.Fields(c.metadata, func(f frame.Field) { // what precedes a malformed field is still good
			switch f.Number {
			case metadataHeaderEnd:
				before, after = append(before, after...), nil
			case metadataKey, metadataValue:
				after = frame.AppendBytes(after, byte(f.Number), f.Bytes)
			}
		})
		return decodeMetadata(before), decodeMetadata(after)
	}
}
