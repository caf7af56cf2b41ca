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
	// pairOverhead is the most that the two fields' tags and lengths take.
	pairOverhead = 8
)

func appendMetadata(b []byte, key, value string) []byte {
	return frame.AppendBytes(frame.AppendBytes(b, metadataKey, strings.ToLower(key)), metadataValue, value)
}

// eachPair stops at a malformed field: what precedes it is still good.
func eachPair(b []byte, visit func(key, value []byte)) {
	var key []byte
	_ = frame.Fields(b, func(f frame.Field) {
		switch f.Number {
		case metadataKey:
			key = f.Bytes
		case metadataValue:
			visit(key, f.Bytes)
		}
	})
}

func decodeMetadata(b []byte) (decoded map[string][]string) {
	// All the keys and values share one allocation.
	var (
		text strings.Builder
		key  string
	)
	text.Grow(len(b))
	_ = frame.Fields(b, func(f frame.Field) { // as in eachPair
		from := text.Len()
		text.Write(f.Bytes)
		switch s := text.String()[from:]; f.Number {
		case metadataKey:
			key = s
		case metadataValue:
			if decoded == nil {
				decoded = map[string][]string{}
			}
			decoded[key] = append(decoded[key], s)
		}
	})
	return decoded
}

type outgoingKey struct{}

// outgoing is a context, and what it asks of the calls made with it. A handler's
// context has none, so incoming metadata is never forwarded.
type outgoing struct {
	context.Context
	metadata []byte
	captured *capture
	room     [48]byte // for short metadata
}

func (out *outgoing) Value(key any) any {
	if _, ours := key.(outgoingKey); ours {
		return out
	}
	return out.Context.Value(key)
}

// String keeps the metadata, which may hold secrets, out of what fmt prints.
func (*outgoing) String() string { return "rpcgen metadata context" }

func newOutgoing(ctx context.Context) *outgoing {
	out := &outgoing{Context: ctx}
	if parent, ok := ctx.Value(outgoingKey{}).(*outgoing); ok {
		out.metadata, out.captured = parent.metadata, parent.captured
	}
	return out
}

// WithMetadata adds a pair to the calls made with the returned context.
func WithMetadata(ctx context.Context, key, value string) context.Context {
	out := newOutgoing(ctx)
	b := out.room[:0]
	if size := len(out.metadata) + len(key) + len(value) + pairOverhead; size > cap(b) {
		b = make([]byte, 0, size)
	}
	out.metadata = appendMetadata(append(b, out.metadata...), key, value)
	return out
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

func withCapture(ctx context.Context) (context.Context, *capture) {
	out := newOutgoing(ctx)
	out.captured = &capture{outer: out.captured}
	return out, out.captured
}

// CaptureMetadata collects the response metadata of the calls made with the returned context.
func CaptureMetadata(ctx context.Context) (context.Context, func() map[string][]string) {
	ctx, c := withCapture(ctx)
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
