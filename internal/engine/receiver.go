package engine

import (
	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Receiver is told exactly once that its call has finished. It runs on any
// goroutine, with no lock held, and must not wait.
type Receiver interface{ Receive(*Call) }

// deliver tells the receivers of c and the calls that finished after it, in order.
func deliver(c *Call) {
	var tasks sched.Batch
	for next := c; next != nil; {
		c = next
		next, c.nextFinished = c.nextFinished, nil
		if c.err != nil && c.err.HasRawMarks() {
			c.restoreMarks()
		}
		c.endObservation(false)
		if _, posted := c.receiver.(poster); posted && c.task != nil {
			c.countReply(1)
			tasks.Add(c.loop, c.task) // which takes over the hold on the handler's context
		} else {
			tasks.Post()
			c.complete()
		}
	}
	tasks.Post()
}

func (c *Call) restoreMarks() {
	defer c.node.log.Survive("decoding an error")
	c.err.RestoreMarks()
}

// fail finishes a call that no peer has taken.
func (c *Call) fail(err *status.Error) {
	c.body.Release()
	c.body, c.err, c.rejected = nil, err, true
	c.endObservation(false)
	c.complete()
}

// complete tells the receiver, which may use c for another call at once.
func (c *Call) complete() {
	if c.reply.InflatedSize() != 0 {
		c.completeCompressed()
	} else {
		c.tell()
	}
}

func (c *Call) tell() {
	held := c.held
	c.receiver.Receive(c)
	held.Release()
}

// PostTo returns the receiver that posts task to l, or drops the outcome if task is nil.
// The task must start with BeginTask.
func (c *Call) PostTo(l *sched.Loop, task sched.Task) Receiver {
	c.loop, c.task = l, task
	return poster{}
}

type poster struct{}

func (poster) Receive(c *Call) {
	if c.task == nil {
		c.reply.Release()
		return
	}
	if c.held != nil {
		c.held.Hold() // for the task
	}
	c.countReply(1)
	c.loop.Post(c.task)
}

// BeginTask returns the handler's context that the task must release at its end, if any.
func (c *Call) BeginTask() *handlerctx.Context {
	c.loop.Perform(&c.method.CallingBack)
	if c.held != nil {
		c.loop.Enter(c.held)
	}
	if c.countReply(-1); c.reply.InflatedSize() != 0 {
		c.inflateReply()
	}
	return c.held
}

// HoldWrite keeps the connection's next write back until ReleaseWrite. It is for a
// receiver that wakes a goroutine, which will probably call again at once.
func (c *Call) HoldWrite() {
	if c.conn != nil {
		c.conn.batcher.Woke()
	}
}

// ReleaseWrite is called by that goroutine.
func (c *Call) ReleaseWrite() {
	if c.conn != nil && c.conn.batcher.Resumed() {
		c.conn.lanes[0].writer.Raise()
	}
}

// Failure returns why a finished call failed, or nil.
func (c *Call) Failure() *status.Error { return c.err }

// Rejected reports whether no peer took the call, so that Start returned its failure.
func (c *Call) Rejected() bool { return c.rejected }

// Err is Failure as an error.
func (c *Call) Err() error {
	if c.err == nil {
		return nil
	}
	return c.err
}

// TakeReply returns a finished call's reply, which the caller must release.
func (c *Call) TakeReply() *buffer.Buffer {
	reply := c.reply
	c.reply = nil
	return reply
}

// ReplyMetadata returns what came with a finished call's reply.
func (c *Call) ReplyMetadata() []byte { return c.replyMetadata }

// From says whom a finished call went to.
func (c *Call) From() Member {
	if c.peer == nil {
		return Member{}
	}
	return c.peer.member(c.conn)
}
