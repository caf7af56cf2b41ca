package engine

import (
	"errors"
	"math"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/compress"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A peer can stay within its credit and see no more refusals than this.
const maxUnsentRefusals = 1 << 18

func (r *reading) onCall(f *frame.Frame) error {
	c, most := r.conn, &r.node.limits
	switch {
	case r.onBulk || c.isOurs(f.ID) || f.ID <= c.lastID || f.Method >= uint64(len(c.bindings)) || f.Window >= maxWindows,
		f.Size > 0 && len(f.Payload) > 0:
		return frame.ErrMalformed
	case f.Size > uint64(most.Message) || len(f.Payload) > most.Message || len(f.Metadata) > most.Metadata:
		return errors.New("a call is over the announced limits")
	case c.drain.Got(frame.Last) && c.theirs.Features&frame.FeatureCallbacks == 0:
		return errors.New("a call came after the last one")
	case c.refusals > maxUnsentRefusals:
		return errors.New("the peer ignores its credit and reads no replies")
	}
	size := int(f.Size) + len(f.Payload)
	if f.Inflated != 0 {
		if err := compress.CheckSize(size, f.Inflated, most.Message); err != nil {
			return err
		}
		size = int(f.Inflated)
	}
	c.lastID = f.ID
	in := c.newInbound(c.bindings[f.Method])
	in.id, in.window, in.movable = f.ID, uint16(f.Window), f.Flags&frame.Movable != 0
	in.compress, in.inflated = f.Flags&frame.Compress != 0, int32(f.Inflated)
	in.cost = int32(size + len(f.Metadata) + mux.CallOverhead)
	var deadline time.Time
	if f.Timeout != 0 {
		deadline = r.arrival().Add(time.Duration(min(f.Timeout, math.MaxInt64/1000)) * time.Microsecond)
	}
	if in.ctx.Init(&in.binding.origin, deadline); len(f.Metadata) > 0 {
		in.ctx.SetMetadata(f.Metadata)
	}
	err := in.vet(f)
	if c.node.observers.Any() {
		in.observe(r.arrival())
	}
	if err != nil {
		in.noteFailure(err)
		c.returnCredit(in)
		c.sendRefusal(in.id, err)
		c.recycle(in)
		return nil
	}
	if len(f.Payload) <= len(in.small) {
		in.request = append(in.small[:0], f.Payload...)
	} else {
		in.setRequest(buffer.Of(f.Payload))
	}
	in.enter(int(in.cost) - int(f.Size))
	c.noteLoad()
	if in.method().Streams() {
		in.stream = &Stream{node: c.node, compress: in.compress}
		in.stream.attach(c, in.id)
	}
	b := in.binding.inbox
	if f.Size > 0 {
		in.state = inAssembling
		// An ordered call keeps its place while its request arrives.
		if f.Window&1 != 0 || b.loop == nil {
			return nil
		}
	}
	b.push(in)
	r.touch(b)
	return nil
}

// enter makes a vetted call one of its connection's, with the bytes that have arrived of it. Forget undoes that.
func (in *Inbound) enter(bytes int) {
	in.hold(bytes)
	in.conn.inbound.Add(in.id, in)
	if in.method().Streams() {
		in.conn.servedStreams++
		in.ctx.SetStream(in.id)
	}
}

// arrival is the time of this batch.
func (r *reading) arrival() time.Time {
	if r.now.IsZero() {
		r.now = time.Now()
	}
	return r.now
}

// vet refuses what it can before the call is queued.
func (in *Inbound) vet(f *frame.Frame) *status.Error {
	c := in.conn
	if err := c.resolve(in.binding); err != nil {
		return err
	}
	end := in.binding.endpoint
	// It took the credit of another queue than its own, and so may be out of turn.
	if f.Flags&frame.Contended != 0 && f.Window/2 != end.Service.Queue() {
		return status.Errorf(status.Unavailable, "%s was not registered yet when the call was made", end.Method.Service.Name)
	}
	if in.movable && isStuck(end.Service.Loop()) {
		c.sendStuck(end.Service.Queue(), true) // the refusal may be ahead of the news
		return errStuck
	}
	if limit := c.node.limits.ConnectionStreams; end.Method.Streams() && c.servedStreams >= limit {
		return status.Errorf(status.ResourceExhausted, "the connection has %d streams, and the server's limit is %d", c.servedStreams, limit)
	}
	return c.lock.memory.Afford(int(in.cost), "receiver")
}

func (r *reading) onBody(f *frame.Frame) error {
	in := r.inbound.Get(f.ID)
	if in == nil || in.state != inAssembling {
		return nil
	}
	body, err := r.parts.Finish(f, nil)
	if err != nil {
		return err
	}
	if body.Size() != int(in.cost-in.held) {
		return errors.New("a request does not have its declared size")
	}
	in.hold(body.Size())
	in.setRequest(body)
	in.state = inQueued
	if !in.inboxLink.Linked() {
		in.binding.inbox.push(in)
	}
	r.touch(in.binding.inbox)
	return nil
}

func (r *reading) onCancel(f *frame.Frame) {
	if r.isOurs(f.ID) {
		return
	}
	r.bulk.Drop(f.ID)
	r.unread.StopEnded(f.ID)
	if in := r.inbound.Get(f.ID); in != nil {
		in.giveUp(f.Flags&frame.Expired != 0)
	}
}

// giveUp drops a call that its caller has abandoned.
func (in *Inbound) giveUp(expired bool) {
	if _, limited := in.ctx.Deadline(); expired && limited {
		// The handler's own deadline is a moment away, and is the better error.
		in.drop(errCallerExpired, false)
	} else {
		in.drop(errCallerGaveUp, true)
	}
}

var (
	errCallerGaveUp  = status.Errorf(status.Canceled, "the caller cancelled the call")
	errCallerExpired = status.Errorf(status.DeadlineExceeded, "the caller's deadline has passed")
)

func (c *conn) sendRefusal(id uint64, err *status.Error) {
	c.refusals++
	c.send(&frame.Frame{Kind: frame.Reply, ID: id, Status: status.EncodePlain(err.Code, err.Text, true)})
}
