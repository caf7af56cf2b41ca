package engine

import (
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// output is the part of a connection that writes.
type output struct {
	lanes   []lane // the ordered one first, and the bulk one last
	batcher mux.Batcher
	// loneLoop is the loop whose fiber has made the last write for itself. The next frame is probably for it.
	loneLoop atomic.Pointer[sched.Loop]

	// Guarded by the peer's lock.
	ordered  mux.OrderedQueue
	refusals int // in ordered
	bulk     mux.BulkQueue
	// The large messages in bulk.
	largeReplies, largeItems limits.InTransit
}

// send queues f on the ordered lane.
func (c *conn) send(f *frame.Frame) { c.sendAs(f, false) }

// sendAs is send. With eager, the sender may do the writing if no other call is in flight.
func (c *conn) sendAs(f *frame.Frame, eager bool) {
	if c.closed != nil || c.bridge != nil {
		return
	}
	frames := c.ordered.Send(f)
	wake, yield := c.batcher.Queued(frames, c.ordered.Bytes(), c.calls.Len()+c.inbound.Len())
	if wake {
		c.startWrite(eager && c.isAlone() && c.lock.eager == nil)
	}
	if yield {
		c.lock.yield = true
	}
}

// startWrite has the ordered lane written once the lock is free: by the sender, if it may and has the time.
func (c *conn) startWrite(eager bool) {
	var l *sched.Loop
	if eager {
		l = sched.CurrentLoop()
	}
	if eager && (l == nil || l.ClaimSpareTime()) {
		c.lock.eager = &c.lanes[0]
	} else {
		l = nil
		c.lanes[0].Wake()
	}
	if c.loneLoop.Load() != l {
		c.loneLoop.Store(l)
	}
}

// isAlone reports whether at most one call is in flight, streams aside.
func (c *conn) isAlone() bool { return c.tuned && c.calls.Len()+c.inbound.Len()-len(c.streams) <= 1 }

// flow returns a call's place on the bulk lane, to which the caller must add something.
func (c *conn) flow(id uint64) *mux.Flow {
	if c.bulk.Empty() {
		c.lanes[len(c.lanes)-1].Wake()
	}
	return c.bulk.Open(id)
}

// sendBulk queues a small frame behind what its call has on the bulk lane.
func (c *conn) sendBulk(small *frame.Frame) { c.bulk.Send(c.flow(small.ID), small) }

// sendLarge takes over message, and queues it as parts that end with last.
func (c *conn) sendLarge(last frame.Frame, message *buffer.Buffer, weight int) {
	c.bulk.SendLarge(c.flow(last.ID), last, message, weight)
	switch last.Kind {
	case frame.Reply:
		c.largeReplies.Add(weight)
	case frame.Item:
		c.largeItems.Add(weight)
	}
}

// removedFromBulk lets those go on who waited for the bulk lane.
func (c *conn) removedFromBulk(f *mux.Flow, kind frame.Kind, weight int) {
	if f.Awaited && f.Bytes() <= maxUnsentItems/2 {
		f.Awaited = false
		if s := c.streams[f.ID]; s != nil {
			c.lock.raise(&s.stream.Writable)
		}
	}
	switch kind {
	case frame.Reply:
		c.removeLargeReply(weight)
	case frame.Item:
		if c.largeItems.Remove(weight) {
			c.relieve()
		}
	}
}

func (c *conn) removeLargeReply(size int) {
	if c.largeReplies.Remove(size) {
		c.relieve()
	}
}

func (c *conn) noteLoad() { c.batcher.SetCalls(c.calls.Len() + c.inbound.Len()) }
