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
)

// A Visit is a guest's side of one call.
type Visit struct {
	visitState
	ended sched.Signal // whose channel is what makes a Visit worth keeping
}

type visitState struct {
	unary bool
	conn  *conn
	id    uint64
	ctx   context.Context
	pipe  *pipe // nil unless the method streams

	// Guarded by the peer's lock, and fixed once over is set.
	over     bool
	reply    *buffer.Buffer
	metadata []byte
	status   []byte // the handler's error
	failure  *status.Error
}

// Call starts a call of a registered method, with the deadline of ctx, whose values the handler sees.
// It copies pairs, the encoded metadata, but the request must never change. Wait must follow, on a goroutine.
func (g *Guest) Call(ctx context.Context, m *desc.Method, pairs, request []byte) *Visit {
	c := g.conn
	v, _ := c.node.visits.Get().(*Visit)
	if v == nil {
		v = new(Visit)
	}
	if v.visitState = (visitState{conn: c, ctx: ctx, unary: m.Shape == desc.Unary}); m.Streams() {
		v.pipe = newPipe(v)
	}
	deadline, _ := ctx.Deadline()

	c.lock.Lock()
	defer c.lock.Unlock()
	if c.closed != nil {
		v.fail(c.closed)
		return v
	}
	c.reviseBudget()
	c.lastID += 2 // as a dialer numbers its calls
	in := c.newInbound(g.binding(m))
	v.id, in.id, in.visit, in.movable = c.lastID, c.lastID, v, true
	in.cost = int32(len(request) + len(pairs) + mux.CallOverhead)
	if in.ctx.Init(&in.binding.origin, deadline); len(pairs) > 0 {
		in.ctx.SetMetadata(pairs)
	}
	err := in.vet(new(frame.Frame))
	if own := in.binding.origin.Values; own != nil {
		in.ctx.SetValues(&visitValues{own, ctx})
	}
	if c.node.observers.Any() {
		in.observe(time.Now())
	}
	if err != nil {
		in.noteFailure(err)
		v.fail(err)
		c.recycle(in)
		return v
	}
	in.request = request
	if in.enter(int(in.cost)); v.pipe != nil {
		in.stream = &v.pipe.handler.Stream
	}
	in.binding.inbox.push(in)
	in.binding.inbox.pump()
	return v
}

// visitValues adds the values of the guest's context to the handler's own.
type visitValues struct {
	context.Context
	caller context.Context
}

func (v *visitValues) Value(key any) any {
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
func (v *Visit) end() bool {
	if v.over {
		return false
	}
	if v.over = true; v.pipe != nil {
		v.pipe.guest.Finish(io.EOF)
	}
	v.conn.lock.raise(&v.ended)
	return true
}

func (v *Visit) fail(why *status.Error) {
	if v.end() {
		v.failure = why
	}
}

// answer takes over reply.
func (v *Visit) answer(f *frame.Frame, reply *buffer.Buffer) {
	if v.end() {
		v.reply, v.status, v.metadata = reply, f.Status, f.Metadata
	}
}

// Stream returns the guest's side of a streaming call. Its items end with io.EOF, whatever Wait will return.
func (v *Visit) Stream() *Stream { return &v.pipe.guest.Stream }

// Abandon ends the call with why, unless it is over.
func (v *Visit) Abandon(why *status.Error) {
	c := v.conn
	c.lock.Lock()
	defer c.lock.Unlock()
	if !v.over {
		v.fail(why)
		c.inbound.Get(v.id).giveUp(errors.Is(v.ctx.Err(), context.DeadlineExceeded))
	}
}

// Interrupt abandons the call because its context has ended.
func (v *Visit) Interrupt() { v.Abandon(status.Interrupted(v.ctx, v.ctx.Err())) }

// Wait returns the outcome with the response's encoded metadata, and frees the items that the guest has not read.
// A call without a stream must not be used afterwards.
func (v *Visit) Wait() (reply *buffer.Buffer, pairs []byte, _ error) {
	woken := v.ended.Wait(v.ctx, "a handler") == nil
	if !woken {
		v.Interrupt()
	}
	if v.pipe != nil {
		v.pipe.free()
	}
	switch {
	case v.failure != nil:
		return nil, nil, v.failure
	case v.status != nil:
		err := status.Decode(v.status)
		err.RestoreMarks()
		return nil, v.metadata, err
	}
	reply, pairs = v.reply, v.metadata
	if n := v.conn.node; v.unary && woken { // only then does nothing refer to v any more
		v.visitState = visitState{}
		n.visits.Put(v)
	}
	return reply, pairs, nil
}
