package engine

import (
	"slices"

	"github.com/rpcgen/rpcgen/internal/frame"
)

// drainState follows the exchange that ends a connection without losing a call:
//
//	Away     the leaver asks for no new calls
//	Last     the other side has sent its last, apart from callbacks
//	Started  all of those have started, so a new connection cannot overtake them
//	Bye      the leaver has no calls left either way
//
// The other side closes the connection once it has all its replies.
type drainState struct {
	sentAway, gotLast, sentStarted bool
	leaving, sentBye               bool
	gotAway, gotBye                bool
	greeted, active                bool
}

// askToGo is the first step of a shutdown. The node's handlers can still call the node itself.
func (c *conn) askToGo() {
	if c.drain.greeted && !c.isToSelf() {
		c.sendAway()
	}
}

func (c *conn) isToSelf() bool { return c.theirs.incarnation == c.node.incarnation }

// sendAway is called with the link locked.
func (c *conn) sendAway() {
	if d := &c.drain; !d.sentAway {
		d.sentAway, d.active = true, true
		away := frame.Frame{Kind: frame.Away}
		if c.node.drainCtx.Err() == nil {
			away.Flags = frame.Expired
		}
		c.send(&away)
	}
}

// leave says Bye as soon as the connection is idle.
func (c *conn) leave() {
	c.link.lock()
	defer c.link.unlock()
	c.drain.leaving = true
	c.sendAway()
	c.advanceDrain()
}

func (c *conn) onDrainFrame(f *frame.Frame) {
	d := &c.drain
	d.active = true
	switch f.Kind {
	case frame.Away:
		if !d.gotAway {
			d.gotAway = true
			if f.Flags&frame.Expired != 0 {
				c.retire(refusal(Unavailable, "the connection to %s has reached its maximum age", c.caller.addr), false)
			} else {
				c.retire(refusal(Unavailable, "%s is shutting down", c.caller.addr), true)
				if c.dialer != nil {
					c.dialer.draining = c
				}
			}
			c.send(&frame.Frame{Kind: frame.Last})
		}
	case frame.Last:
		d.gotLast = true
	case frame.Started:
		c.allowRedial()
	case frame.Bye:
		d.gotBye = true
	}
	c.advanceDrain()
}

// advanceDrain is called whenever a call starts or ends.
func (c *conn) advanceDrain() {
	d := &c.drain
	if !d.active || c.closed != nil {
		return
	}
	if d.gotLast && !d.sentStarted && !slices.ContainsFunc(c.inboxes, func(b *inbox) bool { return b.length > 0 }) {
		d.sentStarted = true
		c.send(&frame.Frame{Kind: frame.Started})
	}
	if d.leaving && d.gotLast && !d.sentBye && c.inbound.length == 0 && c.outgoing() == 0 {
		d.sentBye = true
		c.retire(refusal(Unavailable, "the connection to %s is closing", c.caller.addr), true)
		c.send(&frame.Frame{Kind: frame.Bye})
	}
	if d.gotBye && c.calls.length == 0 {
		d.active = false
		c.closeSoon(Errorf(Unavailable, "it was drained"))
	}
}

// outgoing counts the calls that have been sent or wait for credit.
func (c *conn) outgoing() int {
	count := c.calls.length
	for _, w := range c.windows {
		count += w.waiting.length
	}
	return count
}
