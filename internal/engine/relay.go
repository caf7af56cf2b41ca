package engine

import (
	"context"
	"io"
)

// serveBridged is welcome for a relay.
func (n *Node) serveBridged(end *bridgeEnd) {
	c, err := n.answer(end)
	if err != nil {
		return
	}
	// Even a broken connection is drained, because each call knows best whether it was sent.
	defer n.host.OnDone(end.foreign.Usable(), c.leave)()
	c.serve()
}

// bind is conn.resolve for a relay, which forwards every method.
func (x *crossing) bind(b *binding) {
	m := x.near.declaredAs(b.service + "/" + b.method)
	if m.Shape == OneWay {
		// Only the server's reply shows that the call has started.
		spec := m.MethodSpec
		spec.Shape = Unary
		m = NewMethod(spec)
	}
	b.endpoint = &endpoint{Handler: Handler{Method: m, Serve: x.forward}, export: new(Export), labels: m.handling.Labels(nil)}
	b.inbox = b.conn.inbox(nil)
}

// declaredAs returns the method behind a declaration that c has sent, which
// itself does not give the shape.
func (c *conn) declaredAs(fullName string) *Method {
	c.link.lock()
	defer c.link.unlock()
	for m := range c.methods {
		if m.fullName == fullName {
			return m
		}
	}
	return nil
}

func (x *crossing) forward(ctx context.Context, in *Inbound) (*Buffer, error) {
	if in.stream == nil {
		x.unary.Add(1)
		defer x.vacate(in.conn)
	}
	in.accepted = true
	call := &Forwarded{in: in}
	if err := x.foreign.Forward(ctx, call); err != nil {
		call.reply.release()
		in.accepted = !NotExecuted(err)
		return nil, err
	}
	in.noteReply(call.reply)
	return call.reply, nil
}

// maxForwarded is how many unary calls a crossing forwards at once. A bridge is
// far slower than its callers, and the rest keep their credit while they wait.
const maxForwarded = 4096

// crowded reports whether calls of b must wait for a bridge.
func (c *conn) crowded(b *binding) bool {
	end := c.bridged()
	return end != nil && b.endpoint.Method.Shape == Unary && end.unary.Load() >= maxForwarded
}

// vacate lets the waiting calls start once there is room for a batch of them.
func (x *crossing) vacate(c *conn) {
	if x.unary.Add(-1) == maxForwarded-maxTurns {
		c.link.lock()
		defer c.link.unlock()
		c.relieve()
	}
}

// Refusal returns err as the error of a call that cannot have started.
func Refusal(err error) error { return failure(err, true) }

// A Forwarded is a call on its way through a bridge. It is valid until Forward
// returns, and its metadata is that of Forward's context.
type Forwarded struct {
	in       *Inbound
	reply    *Buffer
	reserved int
}

// Method is never one-way: such a call is forwarded as a unary one.
func (f *Forwarded) Method() *Method { return f.in.method() }

// Request returns the encoded request.
func (f *Forwarded) Request() []byte { return f.in.request }

// Requests passes on the request stream. It may run beside the other methods.
func (f *Forwarded) Requests(ctx context.Context, send ItemSender) error {
	return f.in.stream.passOn(ctx, send)
}

// An ItemSender is shown an encoded item, and told whether the next has arrived already.
type ItemSender func(item []byte, more bool) error

// passOn returns nil after the last item of a complete stream.
func (s *Stream) passOn(ctx context.Context, send ItemSender) error {
	for {
		item, err := s.receive(ctx)
		switch {
		case err == io.EOF: //nolint:errorlint // an error that wraps it is not a clean end
			return nil
		case err != nil:
		case ctx.Err() != nil:
			err = Interrupted(ctx, ctx.Err())
		default:
			err = send(item, len(s.rest) > 0 || s.next < len(s.taken))
		}
		if err != nil {
			return err
		}
	}
}

// Reserve counts bytes of a response that is still arriving against the limit on memory.
func (f *Forwarded) Reserve(bytes int) error {
	l := f.in.conn.link
	l.lock()
	defer l.unlock()
	if err := l.afford(bytes, "receiver"); err != nil {
		return err
	}
	f.in.hold(bytes)
	f.reserved += bytes
	return nil
}

// Reply copies the one response of the call.
func (f *Forwarded) Reply(response []byte) { f.reply = bufferOf(response) }

// Send copies an item to the response stream once the caller has room for it,
// and frees what was reserved.
func (f *Forwarded) Send(ctx context.Context, item []byte) error {
	// A compressed item is larger than what was reserved as it arrived.
	if uncounted := len(item) - f.reserved; uncounted > partSize {
		if err := f.Reserve(uncounted); err != nil {
			return err
		}
	}
	err := f.in.stream.send(ctx, bufferOf(item))
	if f.reserved > 0 {
		l := f.in.conn.link
		l.lock()
		f.in.hold(-f.reserved)
		l.unlock()
		f.reserved = 0
	}
	return err
}
