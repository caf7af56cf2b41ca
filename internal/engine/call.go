package engine

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/watch"
)

// A request is what all attempts of one call have in common.
type request struct {
	node     *Node
	method   *desc.Method
	body     *buffer.Buffer
	ctx      context.Context
	deadline time.Time
	metadata []byte
	stream   *Stream
	handler  *handlerctx.Context // the running one that makes the call, if any
	watcher  Watcher
	inline   bool  // see StartOptions.Inline
	sharers  int32 // how many calls hold the same body
	// unordered lets later calls overtake a large request. Only a caller who
	// waits for the outcome cannot tell.
	unordered bool
	// movable says that another member can take the call, so it should not
	// wait for a new connection.
	movable bool
	// avoidsStuck says that it should not wait for a stuck loop either.
	avoidsStuck bool
	compress    bool // see Route.Compress
	inspected   bool // an inspector will be shown the reply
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
	held        *handlerctx.Context
	observation *observe.Call // nil on a node without observers

	// Guarded by the peer's lock.
	peer         *Peer
	conn         *conn
	upstream     *UpstreamCall // if conn has an Upstream
	queue        *sendQueue
	id           uint64
	state        callState
	polled       bool // set before Start returns, and never changed
	runsInStart  bool // the same: Start runs the upstream call
	queueLink    ring.Link[Call]
	watch        watch.Entry[Call]
	nextFinished *Call

	// The outcome.
	reply         *buffer.Buffer
	err           *status.Error
	replyMetadata []byte
	rejected      bool
}

// A Member is one run of one node, as reached through one address.
type Member struct {
	Addr        string
	Incarnation uint64
}

// Node returns the node that the call leaves from.
func (c *Call) Node() *Node { return c.node }

// Method returns what the call is for.
func (c *Call) Method() *desc.Method { return c.method }

// Peer returns where the call goes, or nil while that is a dispatcher's choice.
func (c *Call) Peer() *Peer { return c.peer }

// Stream returns the items of a streaming call, or nil.
func (c *Call) Stream() *Stream { return c.stream }

func (c *Call) cost() int { return c.body.Size() + len(c.metadata) + mux.CallOverhead }

// weight is the call's part of the memory that it holds.
func (c *Call) weight() int {
	size := c.body.Size()
	if c.compress && c.body != nil {
		size += c.body.Compressed.Size()
	}
	return size/int(max(c.sharers, 1)) + len(c.metadata) + mux.CallOverhead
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
