package engine

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/rpcgen/rpcgen/internal/frame"
)

// Metadata is a list of fields in which each value follows its key.
const (
	metadataKey   = 1
	metadataValue = 2
)

func appendMetadata(b []byte, key, value string) []byte {
	return frame.AppendBytes(frame.AppendBytes(b, metadataKey, strings.ToLower(key)), metadataValue, value)
}

func decodeMetadata(b []byte) map[string][]string {
	var (
		decoded map[string][]string
		key     string
	)
	// What precedes a malformed field is still good.
	_ = frame.Fields(b, func(f frame.Field) {
		switch f.Number {
		case metadataKey:
			key = string(f.Bytes)
		case metadataValue:
			if decoded == nil {
				decoded = map[string][]string{}
			}
			decoded[key] = append(decoded[key], string(f.Bytes))
		}
	})
	return decoded
}

type outgoingKey struct{}

// outgoing is what a context asks of the calls made with it. A handler's
// context has none, so incoming metadata is never forwarded.
type outgoing struct {
	metadata []byte
	captured *capture
}

func withOutgoing(ctx context.Context, change func(*outgoing)) context.Context {
	out := new(outgoing)
	if parent, ok := ctx.Value(outgoingKey{}).(*outgoing); ok {
		*out = *parent
	}
	change(out)
	return context.WithValue(ctx, outgoingKey{}, out)
}

// WithMetadata adds a pair to the calls made with the returned context.
func WithMetadata(ctx context.Context, key, value string) context.Context {
	return withOutgoing(ctx, func(out *outgoing) {
		b := make([]byte, 0, len(out.metadata)+len(key)+len(value)+8)
		out.metadata = appendMetadata(append(b, out.metadata...), key, value)
	})
}

type capture struct {
	mu       sync.Mutex
	metadata []byte
	outer    *capture
}

func (c *capture) add(metadata []byte) {
	for ; c != nil; c = c.outer {
		c.mu.Lock()
		c.metadata = append(c.metadata, metadata...)
		c.mu.Unlock()
	}
}

// CaptureMetadata collects the response metadata of the calls made with the returned context.
func CaptureMetadata(ctx context.Context) (context.Context, func() map[string][]string) {
	c := new(capture)
	ctx = withOutgoing(ctx, func(out *outgoing) { c.outer, out.captured = out.captured, c })
	return ctx, func() map[string][]string {
		c.mu.Lock()
		defer c.mu.Unlock()
		return decodeMetadata(c.metadata)
	}
}

// Metadata returns what the request carried.
func (h *HandlerContext) Metadata() map[string][]string {
	if x := h.rare.Load(); x != nil {
		return decodeMetadata(x.metadata)
	}
	return nil
}

// AddReplyMetadata adds a pair to the response.
func (h *HandlerContext) AddReplyMetadata(key, value string) error {
	x := h.extras()
	x.mu.Lock()
	defer x.mu.Unlock()
	if h.replied.Load() || h.returned.Load() {
		return Errorf(FailedPrecondition, "the call has no response left to add metadata to")
	}
	added := appendMetadata(slices.Clip(x.replyMetadata), key, value)
	if limit := h.binding.conn.node.limits.Metadata; len(added) > limit {
		return overLimit("the response's metadata", len(added), limit, "sender")
	}
	x.replyMetadata = added
	return nil
}
