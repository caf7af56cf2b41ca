package engine

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/stream"
)

// A DownstreamCall is a Downstream's side of one call.
type DownstreamCall struct {
	downstreamState
	ended sched.Signal // whose channel is what makes a DownstreamCall worth reusing
}

type downstreamState struct {
	unary bool
	conn  *conn
	id    uint64
	ctx   context.Context
	items *downstreamItems // nil unless the method streams

	// Guarded by the peer's lock, and fixed once over is set.
	over     bool
	reply    *buffer.Buffer
	metadata []byte
	status   []byte // the handler's error
	failure  *status.Error
}

// downstreamItems are the two sides of a stream.
type downstreamItems struct {
	client, handler Stream
	pipe            stream.Pipe
}

func (c *conn) newDownstreamItems() *downstreamItems {
	s := new(downstreamItems)
	s.client.node, s.handler.node = c.node, c.node
	s.pipe.Join(&s.client.Stream, &s.handler.Stream, c.lock, &c.lock.memory)
	return s
}

// Call starts a call of a registered method, with the deadline of ctx, whose values the handler sees.
// It copies pairs, the encoded metadata, but the request must never change. Wait must follow, on a goroutine.
func (d *Downstream) Call(ctx context.Context, m *desc.Method, pairs, request []byte) *DownstreamCall {
	c := d.conn
	call, _ := c.node.downstreamCalls.Get().(*DownstreamCall)
	if call == nil {
		call = new(DownstreamCall)
	}
	if call.downstreamState = (downstreamState{conn: c, ctx: ctx, unary: m.Shape == desc.Unary}); m.Streams() {
		call.items = c.newDownstreamItems()
	}
	deadline, _ := ctx.Deadline()

	c.lock.Lock()
	defer c.lock.Unlock()
	if c.closed != nil {
		call.fail(c.closed)
		return call
	}
	c.reviseBudget()
	c.lastID += 2 // as a dialer numbers its calls
	in := c.newInbound(d.binding(m))
	call.id, in.id, in.downstream, in.movable = c.lastID, c.lastID, call, true
	in.cost = int32(len(request) + len(pairs) + mux.CallOverhead)
	if in.ctx.Init(&in.binding.origin, deadline); len(pairs) > 0 {
		in.ctx.SetMetadata(pairs)
	}
	err := in.vet(new(frame.Frame))
	if own := in.binding.origin.Values; own != nil {
		in.ctx.SetValues(&clientValues{own, ctx})
	}
	if c.node.observers.Any() {
		in.observe(time.Now())
	}
	if err != nil {
		in.noteFailure(err)
		call.fail(err)
		c.recycle(in)
		return call
	}
	in.request = request
	if in.enter(int(in.cost)); call.items != nil {
		in.stream = &call.items.handler
	}
	in.binding.inbox.push(in)
	in.binding.inbox.pump()
	return call
}

// clientValues adds the values of the client's context to the handler's own.
type clientValues struct {
	context.Context
	caller context.Context
}

func (v *clientValues) Value(key any) any {
	if found := v.Context.Value(key); found != nil {
		return found
	}
	found := context.WithoutCancel(v.caller).Value(key)
	if _, ours := found.(*metadata.Context); ours {
		return nil // or the handler's calls would forward the request's metadata
	}
	return found
}

// end reports whether the call was still going. It is called with the peer's lock held, as are the next two.
func (call *DownstreamCall) end() bool {
	if call.over {
		return false
	}
	if call.over = true; call.items != nil {
		call.items.pipe.Close()
		call.items.client.Finish(io.EOF)
	}
	call.conn.lock.raise(&call.ended)
	return true
}

func (call *DownstreamCall) fail(why *status.Error) {
	if call.end() {
		call.failure = why
	}
}

// answer takes over reply.
func (call *DownstreamCall) answer(f *frame.Frame, reply *buffer.Buffer) {
	if call.end() {
		call.reply, call.status, call.metadata = reply, f.Status, f.Metadata
	}
}

// Stream returns the client's side of a streaming call. Its items end with io.EOF, whatever Wait will return.
func (call *DownstreamCall) Stream() *Stream { return &call.items.client }

// Abandon ends the call with why, unless it is over.
func (call *DownstreamCall) Abandon(why *status.Error) {
	c := call.conn
	c.lock.Lock()
	defer c.lock.Unlock()
	if !call.over {
		call.fail(why)
		c.inbound.Get(call.id).giveUp(errors.Is(call.ctx.Err(), context.DeadlineExceeded))
	}
}

// Interrupt abandons the call because its context has ended.
func (call *DownstreamCall) Interrupt() { call.Abandon(status.Interrupted(call.ctx, call.ctx.Err())) }

// Wait returns the outcome with the response's encoded metadata, and frees the items that the client has not read.
// A call without a stream must not be used afterwards.
func (call *DownstreamCall) Wait() (reply *buffer.Buffer, pairs []byte, _ error) {
	woken := call.ended.Wait(call.ctx, "a handler") == nil
	if !woken {
		call.Interrupt()
	}
	if call.items != nil {
		call.conn.lock.Lock()
		call.items.pipe.Free()
		call.conn.lock.Unlock()
	}
	switch {
	case call.failure != nil:
		return nil, nil, call.failure
	case call.status != nil:
		err := status.Decode(call.status)
		err.RestoreMarks()
		return nil, call.metadata, err
	}
	reply, pairs = call.reply, call.metadata
	if n := call.conn.node; call.unary && woken { // only then does nothing refer to call any more
		call.downstreamState = downstreamState{}
		n.downstreamCalls.Put(call)
	}
	return reply, pairs, nil
}
