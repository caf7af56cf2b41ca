package engine

import (
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/status"
)

// FailStream answers a running stream with err and the response's metadata so far, without waiting
// for its handler to return. It does nothing if the service has an inspector, which may yet replace the error.
func FailStream(h *handlerctx.Context, err error) {
	c, why := connOf(h), status.Failure(err, false)
	f := frame.Frame{Kind: frame.Reply, ID: h.Stream(), Status: status.Encode(err, false), Metadata: h.ReplyMetadata()}
	c.lock.Lock()
	defer c.lock.Unlock()
	in := c.inbound.Get(f.ID)
	if in == nil || in.answered || len(in.binding.endpoint.Handler.options.Chain.Inspectors) > 0 {
		return
	}
	_ = in.sendReply(&f, nil) // the caller gets an error either way
	in.drop(why, true)
}
