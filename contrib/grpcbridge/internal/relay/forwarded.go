package relay

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Forwarded is a call on its way through a bridge. It is valid until Forward
// returns, and its metadata is that of Forward's context.
type Forwarded struct {
	in       *engine.Inbound
	method   *desc.Method
	reply    *buffer.Buffer
	reserved int
}

func forward(ctx context.Context, foreign Foreign, call *Forwarded) (*buffer.Buffer, error) {
	call.in.SetStarted(true)
	if err := foreign.Forward(ctx, call); err != nil {
		call.reply.Release()
		call.in.SetStarted(!status.NotExecuted(err))
		return nil, err
	}
	return call.reply, nil
}

// Method is never one-way: such a call is forwarded as a unary one.
func (f *Forwarded) Method() *desc.Method { return f.method }

// Request returns the encoded request.
func (f *Forwarded) Request() []byte { return f.in.Request() }

// Requests passes on the request stream. It may run beside the other methods.
func (f *Forwarded) Requests(ctx context.Context, send call.ItemSender) error {
	return call.PassOn(ctx, f.in.Stream(), send)
}

// Reserve counts bytes of a response that is still arriving against the limit on memory.
func (f *Forwarded) Reserve(bytes int) error {
	if err := f.in.Reserve(bytes); err != nil {
		return err
	}
	f.reserved += bytes
	return nil
}

// Reply copies the one response of the call.
func (f *Forwarded) Reply(response []byte) { f.reply = buffer.Of(response) }

// Send copies an item to the response stream once the caller has room for it,
// and frees what was reserved.
func (f *Forwarded) Send(ctx context.Context, item []byte) error {
	// A compressed item is larger than what was reserved as it arrived.
	if uncounted := len(item) - f.reserved; uncounted > frame.PartSize {
		if err := f.Reserve(uncounted); err != nil {
			return err
		}
	}
	err := f.in.Stream().Send(ctx, buffer.Of(item))
	if f.reserved > 0 {
		_ = f.Reserve(-f.reserved) // freeing cannot fail
	}
	return err
}
