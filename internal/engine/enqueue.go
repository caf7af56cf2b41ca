package engine

import (
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A WaitMode says what a sender does about a full send queue.
type WaitMode uint8

// The modes.
const (
	CannotWait WaitMode = iota
	// CouldWait is for a group's goroutine, which tries the other members first.
	CouldWait
	WillWait
	// Overfill is for a goroutine's call that changes members after its stub has returned.
	// Only the memory limit refuses it, and the longer queue slows the goroutine.
	Overfill
)

// enqueue sends c, or queues it. It returns an error if it did neither.
func (p *Peer) enqueue(c *Call, mode WaitMode) *status.Error {
	l := p.lock
	l.Lock()
	defer l.Unlock()
	l.node.countNested(c, 1)
	err := p.sendOrQueue(c, mode)
	if err != nil {
		l.node.countNested(c, -1)
	}
	return err
}

func (p *Peer) sendOrQueue(c *Call, mode WaitMode) *status.Error {
	l := p.lock
	for {
		if l.node.closed.Load() {
			return errNodeClosed
		}
		conn, err := p.connFor(c)
		if err != nil {
			return err
		}
		queue := &p.backlog
		if conn != nil {
			out := conn.methodFor(c.method)
			w := out.window(c)
			if w.isOpen() {
				if err := conn.check(c); err != nil {
					return err
				}
				l.watch(c, conn)
				conn.commit(c, out, w, 0)
				return nil
			}
			queue = &w.waiting
		}
		// A sender that can wait does so early, and leaves the memory to those that cannot.
		limit := l.node.limits.QueuedBytes
		canWait := mode == CouldWait || mode == WillWait
		if canWait {
			limit = min(limit, 2*l.memory.Budget())
		}
		if queue.bytes < limit || mode == Overfill {
			if !canWait {
				if err := l.memory.Afford(c.weight(), "sender"); err != nil {
					return status.Failure(err, true)
				}
			}
			l.watch(c, nil)
			queue.push(c)
			p.dialIfNeeded()
			return nil
		}
		if mode != WillWait {
			return status.Refusal(status.ResourceExhausted, "the send queue to %s holds %d bytes, and the sender's limit is %d", p.addr, queue.bytes, limit)
		}
		if err := l.awaitRoom(c); err != nil {
			return status.Failure(status.Interrupted(c.ctx, err), true)
		}
	}
}

func (l *peerLock) awaitRoom(c *Call) error {
	if c.handler != nil {
		l.blocked++
		defer func() { l.blocked-- }()
	}
	return l.room.Wait(c.ctx, l, "room in a send queue")
}

// A sendQueue holds calls that wait for a connection or for credit.
type sendQueue struct {
	calls         ring.List[Call]
	length, bytes int
}

func (q *sendQueue) push(c *Call) {
	q.calls.Push(&c.queueLink, c)
	q.length++
	c.peer.lock.queued++
	q.bytes += c.cost()
	c.queue, c.state = q, callQueued
	c.peer.lock.memory.Charge(c.weight())
}

func (q *sendQueue) remove(c *Call) {
	c.queueLink.Remove()
	c.queue = nil
	q.length--
	l := c.peer.lock
	l.queued--
	l.memory.Charge(-c.weight())
	// Waking the blocked at half, not at once, lets them refill it in a batch.
	if q.bytes -= c.cost(); q.bytes <= l.node.limits.QueuedBytes/2 {
		l.room.Broadcast()
	}
}

func (q *sendQueue) pop() *Call {
	c := q.calls.Front()
	if c != nil {
		q.remove(c)
	}
	return c
}

func (q *sendQueue) failAll(err *status.Error) {
	for c := q.pop(); c != nil; c = q.pop() {
		c.peer.lock.finish(c, err)
	}
}
