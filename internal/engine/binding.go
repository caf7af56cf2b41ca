package engine

import (
	"context"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A binding is a method that the peer has declared.
type binding struct {
	conn     *conn
	declared frame.Declaration
	// Once the service exists, either refusal or the next three are set for good.
	endpoint *export.Endpoint[handler]
	origin   handlerctx.Origin
	inbox    *inbox
	refusal  *status.Error
	// largeReply is the size of the method's last large reply, if any. Such a method
	// waits while large replies are backed up.
	largeReply atomic.Int32
	paused     atomic.Bool // by the peer
}

func (c *conn) onDeclare(f *frame.Frame) error {
	d, err := frame.ReadDeclaration(f.Payload)
	if err != nil || f.Method != uint64(len(c.bindings)) {
		return frame.ErrMalformed
	}
	c.bindings = append(c.bindings, &binding{conn: c, declared: d})
	return c.remember(len(f.Payload))
}

// resolve finds b's handler, and compares the two sides' schemas once.
func (c *conn) resolve(b *binding) *status.Error {
	if b.endpoint != nil || b.refusal != nil {
		return b.refusal
	}
	n := c.node
	e := n.services.Get(b.declared.Service)
	if e == nil && n.config.Resolve != nil {
		e = n.config.Resolve(c.caller, b.declared)
	}
	if e == nil {
		return status.Errorf(status.Unimplemented, "the peer has no service %.200q", b.declared.Service)
	}
	if b.endpoint, b.refusal = e.Bind(c.asCaller(), b.declared); b.refusal == nil {
		values := context.WithValue(b.endpoint.Handler.labels, connKey{}, c) // with the labels, so that pprof.Do keeps them
		b.inbox, b.origin = c.inbox(e), handlerctx.Origin{Host: n.host, Closing: n.ctx, Values: values, MaxMetadata: n.limits.Metadata}
	}
	c.declared -= len(b.declared.Schema)
	b.declared.Schema = nil
	return b.refusal
}

type connKey struct{}

func connOf(h *handlerctx.Context) *conn {
	c, _ := h.Values().Value(connKey{}).(*conn)
	return c
}

// CallerOf returns the peer that calls back over the connection of a handler's call.
func CallerOf(h *handlerctx.Context) *Peer { return connOf(h).caller }
