package engine

import "slices"

// A node that drains still waits for its own calls, and their handlers may call it back.
// Those are the only calls that follow Last.

// takesCallback reports whether call may be sent although the peer has sent Away.
func (c *conn) takesCallback(call *Call) bool {
	if d := &c.drain; !d.gotAway || d.gotBye || d.sentBye || c.closed != nil || c.theirs.features&featureCallbacks == 0 {
		return false
	}
	// Through Caller, it may come from a goroutine that the handler has given its work to.
	if call.peer.bound && c.awaited > 0 {
		return true
	}
	h := call.handler
	return h != nil && !h.isDetached() && h.binding.conn.theirs.incarnation == c.theirs.incarnation
}

// connFor returns the connection that takes the call now, if any, or why the call must fail.
func (p *Peer) connFor(call *Call) (*conn, *Error) {
	switch c := p.conn; {
	case c == nil && p.draining != nil && p.backlog.length == 0 && p.draining.takesCallback(call):
		return p.draining, nil
	case c != nil && c.refusal != nil && !c.takesCallback(call):
		return nil, c.refusal
	}
	return p.conn, nil
}

// failBacklog follows a failed dial. A draining node turns a dial away, but takes its callbacks.
func (p *Peer) failBacklog(err *Error) {
	for call := p.backlog.pop(); call != nil; call = p.backlog.pop() {
		if p.draining != nil && p.draining.takesCallback(call) {
			p.draining.place(call)
		} else {
			p.link.finish(call, err)
		}
	}
}

// awaitsCallsTo reports whether the node has calls to that run of a node. It is called with n.mu held.
func (n *Node) awaitsCallsTo(incarnation uint64) bool {
	return slices.ContainsFunc(n.sortedConns(), func(c *conn) bool {
		c.link.lock()
		defer c.link.unlock()
		return c.theirs.incarnation == incarnation && c.outgoing() > 0
	})
}
