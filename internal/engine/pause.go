package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
)

// Replies need no credit, so those that wait for a busy loop to run their callbacks could pile
// up without bound. When they pass twice the budget, the caller has the server pause their methods.
// Replies that are on their way by then still arrive, as do those of handlers that have started on a loop.

// minCountedReply keeps the peer's lock out of most callbacks. The loop bounds their number.
const minCountedReply = 1 << 10

// countReply follows a finished call's reply from its posting, with a sign of 1, to its callback.
func (call *Call) countReply(sign int) {
	if size := call.reply.Size(); size >= minCountedReply {
		call.conn.countPosted(call.method, sign*size)
	}
}

func (c *conn) countPosted(m *desc.Method, bytes int) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.posted += bytes
	switch out := c.methods[m]; {
	case c.posted > 2*c.credit.Budget && bytes > 0 && !out.paused:
		c.pause(out, true)
	case c.posted <= c.credit.Budget && c.pausedMethods > 0:
		for _, out := range slices.SortedFunc(maps.Values(c.methods), func(a, b *outMethod) int { return cmp.Compare(a.number, b.number) }) {
			if out.paused {
				c.pause(out, false)
			}
		}
	}
}

func (c *conn) pause(out *outMethod, paused bool) {
	f := frame.Frame{Kind: frame.Pause, Method: out.number}
	if out.paused = paused; paused {
		f.Size = 1
		c.pausedMethods++
	} else {
		c.pausedMethods--
	}
	if c.send(&f); c.upstream != nil {
		c.sizeUpstreamWindow(out)
	}
}

func (c *conn) onPause(f *frame.Frame) error {
	if f.Method >= uint64(len(c.bindings)) {
		return frame.ErrMalformed
	}
	b := c.bindings[f.Method]
	if b.paused.Store(f.Size != 0); f.Size == 0 {
		c.unpaused.Broadcast()
		c.relieve()
	}
	return nil
}
