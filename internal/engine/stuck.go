package engine

import (
	"slices"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A loop that one fiber has held for seconds is stuck. Its node is then not ready, and tells
// its peers, whose groups choose other members. Calls that a group could move are refused.

var errStuck = status.Errorf(status.Unavailable, "the loop that serves the call is stuck")

// isStuck takes a nil loop for a parallel service's. A closed loop refuses its calls anyway.
func isStuck(l *sched.Loop) bool { return l != nil && l.Stuck() && !l.Closed() }

// watchLoop keeps the peers told of the loop behind a queue.
func (n *Node) watchLoop(l *sched.Loop, queue uint64) {
	n.OnClose(l.OnStuck(func(stuck bool) {
		n.eachConn(func(c *conn) {
			if c.sendStuck(queue, stuck); stuck {
				c.refuseMovable(l)
			}
		})
	}))
}

// sendStuckLoops follows the greeting. It is called with n.mu held.
func (c *conn) sendStuckLoops() {
	for i, l := range c.node.services.Loops() {
		if isStuck(l) {
			c.sendStuck(uint64(i+1), true)
		}
	}
}

func (c *conn) sendStuck(queue uint64, stuck bool) {
	f := frame.Frame{Kind: frame.Stuck, Window: queue}
	if stuck {
		f.Size = 1
	}
	c.send(&f)
}

func (c *conn) refuseMovable(l *sched.Loop) {
	for _, in := range c.inbound.Sorted() {
		if in.movable && in.state != inRunning && in.binding.inbox.loop == l {
			in.refuse(errStuck)
		}
	}
}

func (c *conn) onStuck(f *frame.Frame) error {
	if f.Window >= maxWindows/2 {
		return frame.ErrMalformed
	}
	c.window(2 * f.Window).stuck = f.Size != 0
	c.lock.anyStuck.Store(slices.ContainsFunc(c.sortedWindows(), func(w *window) bool { return w.stuck }))
	return nil
}

// IsStuck reports whether the peer has said so of the loop that serves m.
func (p *Peer) IsStuck(m *desc.Method) bool {
	if !p.lock.anyStuck.Load() {
		return false
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	c := p.conn
	return c != nil && c.window(2*c.routes[m.Service.Name]).stuck
}
