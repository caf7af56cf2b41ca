package engine

import (
	"context"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Receiver is told exactly once that its call has finished. It runs on any
// goroutine, with no lock held, and must not wait.
type Receiver interface{ Receive(*Call) }

// A request is what all attempts of one call have in common.
type request struct {
	node     *Node
	method   *Method
	body     *Buffer
	ctx      context.Context
	deadline time.Time
	metadata []byte
	stream   *Stream
	handler  *HandlerContext // the running one that makes the call, if any
	sentry   sentry
	sharers  int32 // how many calls hold the same body
	// unordered lets later calls overtake a large request. Only a caller who
	// waits for the outcome cannot tell.
	unordered bool
	// movable says that another member can take the call, so it should not
	// wait for a new connection.
	movable bool
	// avoidsStuck says that it should not wait for a stuck loop either.
	avoidsStuck bool
}

type callState uint8

const (
	callNew callState = iota
	callQueued
	callSent
	callFinished
)

// A Call is an outgoing call. It is embedded in whatever receives its outcome,
// so that the two are one allocation.
type Call struct {
	request
	receiver Receiver
	balancer *balancer // for a call to a group, which is made of attempts
	// held is the handler's context that the call was made with. It lasts until the receiver is done.
	held *HandlerContext

	// Guarded by the peer's link.
	peer         *Peer
	conn         *conn
	queue        *sendQueue
	id           uint64
	began        int64 // see Node.stamp
	state        callState
	polls        uint8
	polled       bool // set before launch returns, and never changed
	queueLink    ring.Link[Call]
	watch        *watch
	watchLink    ring.Link[Call]
	nextFinished *Call

	// The outcome.
	reply         *Buffer
	err           *Error
	replyMetadata []byte
}

// spareCalls serve receivers that outlive their calls, and so should not hold one.
var spareCalls = sync.Pool{New: func() any { return new(Call) }}

func newCall() *Call {
	c, _ := spareCalls.Get().(*Call)
	return c
}

func recycleCall(c *Call) {
	*c = Call{}
	spareCalls.Put(c)
}

// A Member is one run of one node, as reached through one address.
type Member struct {
	Addr        string
	Incarnation uint64
}

// from says whom a finished call went to.
func (c *Call) from() Member {
	if c.peer == nil {
		return Member{}
	}
	return c.peer.member(c.conn)
}

func (c *Call) cost() int { return c.body.size() + len(c.metadata) + callOverhead }

// weight is the call's part of the memory that it holds.
func (c *Call) weight() int {
	return c.body.size()/int(max(c.sharers, 1)) + len(c.metadata) + callOverhead
}

// deliver tells the receivers of c and the calls that finished after it, in order.
func deliver(c *Call) {
	var callbacks sched.Batch
	for next := c; next != nil; {
		c = next
		next, c.nextFinished = c.nextFinished, nil
		if c.err != nil && c.err.marks != nil && c.err.causes == nil {
			c.err.restoreMarks(c.node)
		}
		if p, ok := c.receiver.(*posted); ok && p.task != nil {
			c.countReply(1)
			callbacks.Add(p.loop, p.task)
		} else {
			callbacks.Post()
			c.complete()
		}
	}
	callbacks.Post()
}

// fail finishes a call that no peer has taken.
func (c *Call) fail(err *Error) {
	c.reportRefusal(err)
	c.body.release()
	c.body, c.err = nil, err
	c.complete()
}

// complete tells the receiver, which may use c for another call at once.
func (c *Call) complete() {
	held := c.held
	c.receiver.Receive(c)
	held.Release()
}

// abandon finishes the call with err, unless it has finished already.
func (c *Call) abandon(err *Error) {
	switch {
	case c.balancer != nil:
		c.balancer.abandon(err)
	case c.peer != nil:
		l := c.peer.link
		l.lock()
		c.abandonLocked(err)
		l.unlock()
	}
}

func (c *Call) abandonLocked(err *Error) {
	switch c.state {
	case callQueued:
		c.queue.remove(c)
		c.peer.link.finish(c, failure(err, true))
	case callSent:
		cancel := frame.Frame{Kind: frame.Cancel, ID: c.id}
		if !c.deadline.IsZero() && time.Until(c.deadline) <= 0 {
			cancel.Flags = frame.Expired
		}
		c.conn.send(&cancel)
		c.conn.settle(c, failure(err, false))
	}
}

// A sendQueue holds calls that wait for a connection or for credit.
type sendQueue struct {
	calls         ring.List[Call]
	length, bytes int
}

func (q *sendQueue) push(c *Call) {
	q.calls.Push(&c.queueLink, c)
	q.length++
	c.peer.link.queued++
	q.bytes += c.cost()
	c.queue, c.state = q, callQueued
	c.peer.link.charge(c.weight())
}

func (q *sendQueue) remove(c *Call) {
	c.queueLink.Remove()
	c.queue = nil
	q.length--
	l := c.peer.link
	l.queued--
	l.charge(-c.weight())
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

func (q *sendQueue) failAll(err *Error) {
	for c := q.pop(); c != nil; c = q.pop() {
		c.peer.link.finish(c, err)
	}
}
