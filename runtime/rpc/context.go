package rpc

import (
	"context"
	"strings"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/metadata"
)

// Caller returns the peer that made the call whose handler has ctx, or nil
// outside a handler. It calls back over the caller's own connection, so the
// caller need not listen. It can be kept until that connection ends, and is the
// same pointer for all calls on it.
func Caller(ctx context.Context) *Peer {
	if h := handlerctx.Of(ctx); h != nil {
		return (*Peer)(engine.CallerOf(h))
	}
	return nil
}

// UntilDraining returns a context that also ends when the node of the handler
// that has ctx begins to shut down. An endless stream waits on it, so that
// [Node.Shutdown] need not cut it off.
func UntilDraining(ctx context.Context) (context.Context, context.CancelFunc) {
	h := handlerctx.Of(ctx)
	if h == nil {
		return context.WithCancel(ctx)
	}
	return engine.CallerOf(h).Node().UntilDraining(ctx)
}

// Metadata holds values by key. Keys are in lower case.
type Metadata map[string][]string

// Get returns the last value of key, or "".
func (m Metadata) Get(key string) string {
	if values := m[strings.ToLower(key)]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// WithMetadata returns a context whose calls carry one more key and value.
func WithMetadata(ctx context.Context, key, value string) context.Context {
	return metadata.With(ctx, key, value)
}

// RequestMetadata returns what came with the call whose handler has ctx. Calls
// that the handler makes do not pass it on.
func RequestMetadata(ctx context.Context) Metadata {
	if h := handlerctx.Of(ctx); h != nil {
		return h.Metadata()
	}
	return nil
}

// AddResponseMetadata adds a key and value to the response, or the error, of the
// handler that has ctx.
func AddResponseMetadata(ctx context.Context, key, value string) error {
	h := handlerctx.Of(ctx)
	if h == nil {
		return errNoHandler
	}
	return h.AddReplyMetadata(key, value)
}

// ResponseMetadata returns a context for calls, and a function that returns the
// metadata of the responses that they have had so far.
func ResponseMetadata(ctx context.Context) (context.Context, func() Metadata) {
	ctx, collector := metadata.Collect(ctx)
	return ctx, func() Metadata { return collector.All() }
}
