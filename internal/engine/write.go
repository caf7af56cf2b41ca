package engine

import (
	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// output is the part of a connection that writes.
type output struct {
	writers  [2]sched.Signal // wake the lanes' writers
	bulkLane int
	batcher  mux.Batcher

	// Guarded by the peer's lock.
	ordered  mux.OrderedQueue
	refusals int // in ordered
	bulk     mux.BulkQueue
	// The large messages in bulk.
	largeReplies, largeItems limits.InTransit
}

// send queues f on the ordered lane.
func (c *conn) send(f *frame.Frame) {
	if c.closed != nil || c.local != nil {
		return
	}
	frames := c.ordered.Send(f)
	wake, yield := c.batcher.Queued(frames, c.ordered.Bytes(), c.calls.Len()+c.inbound.Len())
	if wake {
		c.lock.raise(&c.writers[0])
	}
	if yield {
		c.lock.yield = true
	}
}

// flow returns a call's place on the bulk lane, to which the caller must add something.
func (c *conn) flow(id uint64) *mux.Flow {
	if c.bulk.Empty() {
		c.lock.raise(&c.writers[c.bulkLane])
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
		c.largeItems.Remove(weight)
	}
}

func (c *conn) removeLargeReply(size int) {
	if c.largeReplies.Remove(size) {
		c.relieve()
	}
}

func (c *conn) noteLoad() { c.batcher.SetCalls(c.calls.Len() + c.inbound.Len()) }

// write is a lane's writer. It writes everything that is queued at once.
func (c *conn) write(lane int) {
	w := c.transport.Lanes()[lane]
	for more := false; ; {
		if !more {
			c.writers[lane].Block("bytes to write")
		}
		if lane == 0 && !more && c.batcher.ShouldYield() && (c.tuned || !c.node.host.Simulated()) {
			c.node.host.Yield()
		}
		c.lock.Lock()
		if c.closed != nil {
			c.lock.Unlock()
			return
		}
		var batch *buffer.Buffer
		if lane == 0 {
			batch, c.refusals = c.ordered.Take(), 0
			if c.batcher.Taken(); batch.Size() > maxUnsent {
				c.relieve()
			}
			c.noteLoad()
		}
		if lane == c.bulkLane && !c.bulk.Empty() {
			batch = c.bulk.Gather(batch)
		}
		more = lane == c.bulkLane && !c.bulk.Empty()
		c.lock.Unlock()
		if batch == nil {
			continue
		}
		_, err := w.Write(batch.Bytes)
		batch.Release()
		if err != nil {
			c.close(status.Failure(err, false))
			return
		}
	}
}
