package engine

import "github.com/rpcgen/rpcgen/internal/sched"

// maxHurried is the most bytes that a caller or a handler writes itself.
const maxHurried = 8 << 10

// hurry follows the sending of a call or a reply. If that is alone on its
// connection, unlock writes it, which saves waking the writer. A loop with other
// work does not: its system calls would run on one core.
func (c *conn) hurry() {
	l := c.link
	if c.eager != nil && l.wake == &c.wake[0] && c.calls.length+c.inbound.length <= 1 &&
		!c.writing.Load() && len(c.flows) == 0 && c.out.size() <= maxHurried && !sched.OthersReady() {
		l.wake, l.hurried = nil, c
		c.writing.Store(true)
	}
}

// writeNow is called with the link locked, and unlocks it meanwhile.
func (c *conn) writeNow() {
	out := c.takeOut()
	c.link.mu.Unlock()
	finish := c.eager.StartWrite(out.data())
	out.release()
	c.link.mu.Lock()
	c.writing.Store(finish != nil)
	if c.unfinished = finish; finish != nil || c.out != nil || len(c.flows) > 0 {
		c.wake[0].Raise()
	}
}
