package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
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
	largeReplies, largeItems inTransit
}

// send queues f on the ordered lane.
func (c *conn) send(f *frame.Frame) {
	if c.closed != nil {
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
	if t := c.largeOfKind(last.Kind); t != nil {
		t.add(weight)
	}
}

// removedFromBulk lets those go on who waited for the bulk lane.
func (c *conn) removedFromBulk(f *mux.Flow, kind frame.Kind, weight int) {
	if f.Awaited && f.Bytes() <= maxUnsentItems/2 {
		f.Awaited = false
		if s := c.streams[f.ID]; s != nil {
			c.lock.raise(&s.writable)
		}
	}
	if t := c.largeOfKind(kind); t != nil {
		t.remove(c, weight)
	}
}

func (c *conn) largeOfKind(kind frame.Kind) *inTransit {
	switch kind {
	case frame.Reply:
		return &c.largeReplies
	case frame.Item:
		return &c.largeItems
	}
	return nil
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

// inTransit counts messages of one kind while they are under way, and holds back their senders when there are many.
type inTransit struct {
	bytes, count int
	waiters      sched.Cond
}

// full allows a few messages of any size within the peer's budget, so that one huge one holds nothing up.
func (t *inTransit) full(c *conn) bool {
	return t.bytes > maxUnsentLarge && t.count >= minUnsentLarge || t.bytes > c.theirs.Budget
}

// await waits for room. Each waiter wakes the next, so that none wakes in vain.
func (t *inTransit) await(ctx context.Context, c *conn) (err error) {
	for err == nil && t.full(c) && c.closed == nil {
		err = t.waiters.Wait(ctx, c.lock, "room for a large message")
	}
	t.passTurn(c)
	return err
}

func (t *inTransit) add(bytes int) {
	t.bytes += bytes
	t.count++
}

func (t *inTransit) remove(c *conn, bytes int) {
	wasFull := t.full(c)
	t.bytes -= bytes
	t.count--
	if wasFull && !t.full(c) {
		t.passTurn(c)
		c.relieve()
	}
}

func (t *inTransit) passTurn(c *conn) {
	if !t.full(c) {
		t.waiters.Signal()
	}
}
