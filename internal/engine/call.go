package engine

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A request is what all attempts of one call have in common.
type request struct {
	node     *Node
	method   *Method
	body     *buffer.Buffer
	ctx      context.Context
	deadline time.Time
	metadata []byte
	stream   *Stream
	handler  *HandlerContext // the running one that makes the call, if any
	watcher  Watcher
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
	delegate Abandoner   // of a call that is made of attempts
	loop     *sched.Loop // with task, see PostTo
	task     sched.Task
	// held is the handler's context that the call was made with. It lasts until the receiver is done.
	held *HandlerContext

	// Guarded by the peer's lock.
	peer         *Peer
	conn         *conn
	queue        *sendQueue
	id           uint64
	began        int64 // see Node.stamp
	state        callState
	polls        uint8
	polled       bool // set before Start returns, and never changed
	queueLink    ring.Link[Call]
	watch        *watch
	watchLink    ring.Link[Call]
	nextFinished *Call

	// The outcome.
	reply         *buffer.Buffer
	err           *status.Error
	replyMetadata []byte
}

// A Member is one run of one node, as reached through one address.
type Member struct {
	Addr        string
	Incarnation uint64
}

// Node returns the node that the call leaves from.
func (c *Call) Node() *Node { return c.node }

// Method returns what the call is for.
func (c *Call) Method() *Method { return c.method }

// Peer returns where the call goes, or nil while that is a dispatcher's choice.
func (c *Call) Peer() *Peer { return c.peer }

// Stream returns the items of a streaming call, or nil.
func (c *Call) Stream() *Stream { return c.stream }

func (c *Call) cost() int { return c.body.Size() + len(c.metadata) + callOverhead }

// weight is the call's part of the memory that it holds.
func (c *Call) weight() int {
	return c.body.Size()/int(max(c.sharers, 1)) + len(c.metadata) + callOverhead
}

// Abandon finishes the call with err, unless it has finished already.
func (c *Call) Abandon(err *status.Error) {
	switch {
	case c.delegate != nil:
		c.delegate.Abandon(err)
	case c.peer != nil:
		l := c.peer.lock
		l.Lock()
		c.abandonLocked(err)
		l.Unlock()
	}
}

func (c *Call) abandonLocked(err *status.Error) {
	switch c.state {
	case callQueued:
		c.queue.remove(c)
		c.peer.lock.finish(c, status.Failure(err, true))
	case callSent:
		cancel := frame.Frame{Kind: frame.Cancel, ID: c.id}
		if !c.deadline.IsZero() && time.Until(c.deadline) <= 0 {
			cancel.Flags = frame.Expired
		}
		c.conn.send(&cancel)
		c.conn.settle(c, status.Failure(err, false))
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
