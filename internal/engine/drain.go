package engine

import (
	"slices"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/status"
)

// askToGo is the first step of a shutdown. The node's handlers can still call the node itself.
func (c *conn) askToGo() {
	if c.greeted && !c.isToSelf() {
		c.sendAway()
	}
}

func (c *conn) isToSelf() bool { return c.theirs.Incarnation == c.node.incarnation }

// sendAway is called with the peer's lock held.
func (c *conn) sendAway() {
	if c.drain.AskToGo() {
		away := frame.Frame{Kind: frame.Away}
		if c.node.drainCtx.Err() == nil {
			away.Flags = frame.Expired
		}
		c.send(&away)
	}
}

// leave says Bye as soon as the connection is idle.
func (c *conn) leave() {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.upstream != nil {
		c.leaveUpstream()
		return
	}
	c.drain.Leave()
	c.sendAway()
	c.advanceDrain()
}

func (c *conn) onDrainFrame(f *frame.Frame) {
	switch first := c.drain.Receive(f.Kind); {
	case f.Kind == frame.Started:
		c.allowRedial()
	case f.Kind == frame.Away && first:
		if f.Flags&frame.Expired != 0 {
			c.retire(status.Refusal(status.Unavailable, "the connection to %s has reached its maximum age", c.caller.addr), false)
		} else {
			c.retire(status.Refusal(status.Unavailable, "%s is shutting down", c.caller.addr), true)
			if c.dialer != nil {
				c.dialer.draining = c
			}
		}
		c.send(&frame.Frame{Kind: frame.Last})
	}
	c.advanceDrain()
}

// advanceDrain is called whenever a call starts or ends.
func (c *conn) advanceDrain() {
	if !c.drain.Active() || c.closed != nil {
		return
	}
	started, bye, hangUp := c.drain.Advance(mux.Calls{
		Unstarted: slices.ContainsFunc(c.inboxes, func(b *inbox) bool { return b.length > 0 }),
		Any:       c.inbound.Len() > 0 || c.outgoing() > 0,
		Sent:      c.calls.Len() > 0,
	})
	if started {
		c.send(&frame.Frame{Kind: frame.Started})
	}
	if bye {
		c.retire(status.Refusal(status.Unavailable, "the connection to %s is closing", c.caller.addr), true)
		c.send(&frame.Frame{Kind: frame.Bye})
	}
	if hangUp {
		c.closeSoon(status.Errorf(status.Unavailable, "it was drained"))
	}
}

// saidBye reports whether either side has.
func (c *conn) saidBye() bool { return c.drain.Got(frame.Bye) || c.drain.Sent(frame.Bye) }

// outgoing counts the calls that have been sent or wait for credit.
func (c *conn) outgoing() int {
	count := c.calls.Len()
	for _, w := range c.windows {
		count += w.waiting.length
	}
	return count
}
