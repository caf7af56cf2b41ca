package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// bulkBatch is how many bytes of the bulk lane go in one write.
const bulkBatch = 4 * partSize

// send queues f on the ordered lane.
func (c *conn) send(f *frame.Frame) {
	if c.closed != nil {
		return
	}
	if c.out == nil {
		c.out = newBuffer(nextPowerOfTwo(c.usualOut))
		c.wakeWriter()
	}
	before := len(c.out.bytes)
	c.out = appendFrame(c.out, f)
	c.link.charge(len(c.out.bytes) - before)
	if len(c.out.bytes) > maxCorkBytes {
		c.uncork()
	}
	if c.outFrames++; c.outFrames >= minAmple && !c.ample.Load() {
		c.pushIfAmple()
	}
}

// appendFrame grows b through the pools.
func appendFrame(b *Buffer, f *frame.Frame) *Buffer {
	b = b.withRoom(b.size() + f.MaxEncodedSize())
	b.bytes = f.Append(b.bytes)
	return b
}

func (c *conn) takeOut() *Buffer {
	out := c.out
	c.out, c.outFrames, c.refusals = nil, 0, 0
	if c.ample.Load() {
		c.ample.Store(false)
	}
	if out != nil {
		c.usualOut = max(out.size(), c.usualOut-c.usualOut/4)
		c.link.charge(-out.size())
	}
	return out
}

// A flow is what one call has waiting for the bulk lane. Flows take turns, a
// part at a time, so a long one does not hold up a short one.
type flow struct {
	id     uint64
	turn   ring.Link[flow]
	pieces []piece
	bytes  int
	// drained is raised when the flow has shrunk enough for its stream to go on.
	drained *sched.Signal
}

// A piece is a run of whole frames or, if last.Kind is set, one large message.
type piece struct {
	data   *Buffer
	weight int
	last   frame.Frame // ends the large message
	begun  bool
	sent   int
}

// A backlog counts messages of one kind while they are under way.
type backlog struct {
	bytes, count int
	waiters      sched.Cond
}

// full allows a few messages of any size within the peer's budget, so that one huge one holds nothing up.
func (b *backlog) full(c *conn) bool {
	return b.bytes > maxUnsentLarge && b.count >= minUnsentLarge || b.bytes > c.theirs.budget
}

// await waits for room. Each waiter wakes the next, so that none wakes in vain.
func (b *backlog) await(ctx context.Context, c *conn) (err error) {
	for err == nil && b.full(c) && c.closed == nil {
		err = b.waiters.Wait(ctx, &c.link.mu, "room for a large message")
	}
	b.passTurn(c)
	return err
}

func (b *backlog) add(bytes int) {
	b.bytes += bytes
	b.count++
}

func (b *backlog) remove(c *conn, bytes int) {
	wasFull := b.full(c)
	b.bytes -= bytes
	b.count--
	if wasFull && !b.full(c) {
		b.passTurn(c)
		c.relieve()
	}
}

func (b *backlog) passTurn(c *conn) {
	if !b.full(c) {
		b.waiters.Signal()
	}
}

func (c *conn) backlogOf(p *piece) *backlog {
	switch p.last.Kind {
	case frame.Reply:
		return &c.largeReplies
	case frame.Item:
		return &c.largeItems
	}
	return nil
}

func (c *conn) flow(id uint64) *flow {
	f := c.flows[id]
	if f == nil {
		if len(c.flows) == 0 {
			c.link.raise(&c.wake[c.bulkLane])
		}
		f = &flow{id: id}
		c.flows[id] = f
		c.flowTurns.Push(&f.turn, f)
	}
	return f
}

// sendBulk queues a small frame behind what its call has on the bulk lane.
func (c *conn) sendBulk(small *frame.Frame) { c.extend(c.flow(small.ID), small) }

func (c *conn) extend(f *flow, small *frame.Frame) {
	if n := len(f.pieces); n == 0 || f.pieces[n-1].last.Kind != 0 {
		f.pieces = append(f.pieces, piece{})
	} else if f.pieces[n-1].weight+small.MaxEncodedSize() > partSize {
		// One full piece pays for the next one's room.
		f.pieces = append(f.pieces, piece{data: newBuffer(partSize)})
	}
	p := &f.pieces[len(f.pieces)-1]
	p.data = appendFrame(p.data, small)
	c.link.charge(p.data.size() - p.weight)
	f.bytes += p.data.size() - p.weight
	p.weight = p.data.size()
}

// sendLarge takes over message, and queues it as parts that end with last.
func (c *conn) sendLarge(last frame.Frame, message *Buffer, weight int) {
	f := c.flow(last.ID)
	p := piece{data: message, weight: weight, last: last}
	f.pieces = append(f.pieces, p)
	c.link.charge(weight)
	f.bytes += weight
	if b := c.backlogOf(&p); b != nil {
		b.add(weight)
	}
}

func (c *conn) discard(f *flow, p *piece) {
	if p.begun {
		c.halfSent -= p.data.size()
		for next := c.heldFlows.Front(); next != nil && c.begin(&next.pieces[0]); next = c.heldFlows.Front() {
			c.flowTurns.Push(&c.heldFlows.Pop().turn, next)
		}
	}
	p.data.release()
	c.link.charge(-p.weight)
	if f.bytes -= p.weight; f.drained != nil && f.bytes <= maxUnsentItems/2 {
		c.link.raise(f.drained)
		f.drained = nil
	}
	if b := c.backlogOf(p); b != nil {
		b.remove(c, p.weight)
	}
	*p = piece{}
}

func (c *conn) dropFlow(id uint64) {
	if len(c.flows) == 0 {
		return
	}
	if f := c.flows[id]; f != nil {
		for i := range f.pieces {
			c.discard(f, &f.pieces[i])
		}
		f.turn.Remove()
		delete(c.flows, id)
	}
}

// gather appends the flows' next turns to batch.
func (c *conn) gather(batch *Buffer) *Buffer {
	for batch.size() < bulkBatch-partSize/2 {
		f := c.flowTurns.Pop()
		if f == nil {
			break
		}
		if p := &f.pieces[0]; p.hasParts() && !p.begun && (c.heldFlows.Front() != nil || !c.begin(p)) {
			c.heldFlows.Push(&f.turn, f)
			continue
		}
		var done bool
		if batch, done = f.pieces[0].appendTurn(batch); done {
			c.discard(f, &f.pieces[0])
			f.pieces = f.pieces[1:]
		}
		if len(f.pieces) > 0 {
			c.flowTurns.Push(&f.turn, f)
		} else {
			delete(c.flows, f.id)
		}
	}
	return batch
}

func (p *piece) hasParts() bool { return p.last.Kind != 0 && p.data.size() > partSize }

// begin keeps the large messages that the peer is putting together within its budget.
func (c *conn) begin(p *piece) bool {
	size := p.data.size()
	if p.begun = c.halfSent == 0 || size <= c.theirs.budget-c.halfSent; p.begun {
		c.halfSent += size
	}
	return p.begun
}

func (p *piece) appendTurn(batch *Buffer) (_ *Buffer, done bool) {
	rest := p.data.data()[p.sent:]
	if p.last.Kind == 0 {
		return batch.append(rest), true
	}
	batch = batch.withRoom(bulkBatch + partSize)
	if len(rest) <= partSize {
		p.last.Payload = rest
		return appendFrame(batch, &p.last), true
	}
	part := frame.Frame{Kind: frame.Part, ID: p.last.ID, Payload: rest[:partSize]}
	if p.sent == 0 {
		part.Size = uint64(len(rest))
	}
	p.sent += partSize
	return appendFrame(batch, &part), false
}

// write is a lane's writer. It writes everything that is queued at once.
func (c *conn) write(lane int) {
	w := c.transport.Lanes()[lane]
	for more := false; ; {
		if !more {
			c.wake[lane].Block("bytes to write")
		}
		// Callers that are about to queue something make a small write worth more.
		if lane == 0 && !more && c.busy.Load() && !c.ample.Load() && !c.node.host.Simulated() {
			c.node.host.Yield()
		}
		c.link.lock()
		if c.closed != nil {
			c.link.unlock()
			return
		}
		var batch *Buffer
		if lane == 0 {
			if batch = c.takeOut(); batch.size() > maxUnsent {
				c.relieve()
			}
			c.noteLoad()
		}
		if lane == c.bulkLane && len(c.flows) > 0 {
			batch = c.gather(batch)
		}
		more = lane == c.bulkLane && len(c.flows) > 0
		c.link.unlock()
		if batch == nil {
			continue
		}
		_, err := w.Write(batch.bytes)
		batch.release()
		if err != nil {
			c.close(failure(err, false))
			return
		}
	}
}
