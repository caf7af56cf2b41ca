package engine

import (
	"slices"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A node that drains still waits for its own calls, and their handlers may call it back.
// Those are the only calls that follow Last.

// takesCallback reports whether call may be sent although the peer has sent Away.
func (c *conn) takesCallback(call *Call) bool {
	if !c.drain.Got(frame.Away) || c.saidBye() || c.closed != nil || c.theirs.Features&frame.FeatureCallbacks == 0 {
		return false
	}
	// Through Caller, it may come from a goroutine that the handler has given its work to.
	if call.peer.bound && c.awaited > 0 {
		return true
	}
	h := call.handler
	return h != nil && !h.Detached() && connOf(h).theirs.Incarnation == c.theirs.Incarnation
}

// connFor returns the connection that takes the call now, if any, or why the call must fail.
func (p *Peer) connFor(call *Call) (*conn, *status.Error) {
	switch c := p.conn; {
	case c == nil && p.draining != nil && p.backlog.length == 0 && p.draining.takesCallback(call):
		return p.draining, nil
	case c != nil && c.refusal != nil && !c.takesCallback(call):
		return nil, c.refusal
	}
	return p.conn, nil
}

// failBacklog follows a failed dial. A draining node turns a dial away, but takes its callbacks.
func (p *Peer) failBacklog(err *status.Error) {
	for call := p.backlog.pop(); call != nil; call = p.backlog.pop() {
		if p.draining != nil && p.draining.takesCallback(call) {
			p.draining.place(call)
		} else {
			p.lock.finish(call, err)
		}
	}
}

// awaitsCallsTo reports whether the node has calls to that run of a node. It is called with n.mu held.
func (n *Node) awaitsCallsTo(incarnation uint64) bool {
	return slices.ContainsFunc(n.sortedConns(), func(c *conn) bool {
		c.lock.Lock()
		defer c.lock.Unlock()
		return c.theirs.Incarnation == incarnation && c.outgoing() > 0
	})
}
