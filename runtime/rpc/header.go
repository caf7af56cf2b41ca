package rpc

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
)

// SendResponseMetadata sends what [AddResponseMetadata] has added so far ahead of
// a stream's items, once for each call. What is added later comes with the call's
// end. A gRPC client sees the first as headers and the rest as trailers, for a
// call without streams too. It does not wait.
func SendResponseMetadata(ctx context.Context) error {
	h := handlerctx.Of(ctx)
	if h == nil {
		return errNoHandler
	}
	return engine.SendHeader(h)
}

var errNoHandler = Errorf(FailedPrecondition, "the context is not a handler's")
