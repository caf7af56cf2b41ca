package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Monitor is told what a Snapshot cannot show, because it is over. Its methods
// may run with a link locked, so they must be brief and must not use the node.
type Monitor interface {
	// CallEnded is told of each call, and of each attempt of a call to a group.
	CallEnded(Outcome)
	// CallFailed comes before that if it failed: when its caller left, if its handler runs on.
	CallFailed(Outcome)
	// PeerGone is told of each connection that ends and each dial that fails.
	PeerGone(PeerState)
}

// An Outcome is how a call ended for its caller.
type Outcome struct {
	// Method is nil if the node does not have the method that a peer asked for.
	Method *Method
	// Requested is then the start of the name that the peer gave.
	Requested string
	Incoming  bool
	// Peer is an address. It is empty for a call that no member of a group took.
	Peer string
	// Refused means that the call is known not to have run.
	Refused bool
	// Took means nothing if the call was refused.
	Took time.Duration
	Err  *Error
}

// Monitor gives the node m, unless it has a monitor, and returns the one that it has.
// From then on the node times its calls.
func (n *Node) Monitor(m Monitor) Monitor {
	n.monitor.CompareAndSwap(nil, &m)
	return *n.monitor.Load()
}

// stamp is the start of a call, or zero if the node has no monitor.
func (n *Node) stamp() int64 {
	if n.monitor.Load() == nil {
		return 0
	}
	return n.clock()
}

// report tells the monitor, if there is one, of a call that has ended.
func (n *Node) report(o Outcome) {
	if m := n.monitor.Load(); m != nil {
		if o.Err != nil {
			(*m).CallFailed(o)
		}
		(*m).CallEnded(o)
	}
}

func (n *Node) since(stamp int64) time.Duration { return time.Duration(n.clock() - stamp) }

// report takes a call that a peer has taken, and that has a stamp.
func (c *Call) report(err *Error) {
	c.node.report(Outcome{Method: c.method, Peer: c.peer.addr, Refused: err != nil && err.unstarted, Took: c.node.since(c.began), Err: err})
}

// reportRefusal takes a call that no peer has taken.
func (c *Call) reportRefusal(err *Error) {
	o := Outcome{Method: c.method, Refused: true, Err: err}
	if c.peer != nil {
		o.Peer = c.peer.addr
	}
	c.node.report(o)
}

func (in *Inbound) reportRefusal(why *Error) {
	if b, n := in.binding, in.conn.node; n.monitor.Load() != nil {
		o := Outcome{Method: b.known(), Incoming: true, Peer: in.conn.caller.addr, Refused: true, Err: why}
		if o.Method == nil {
			o.Requested = fmt.Sprintf("%.100s/%.100s", b.service, b.method)
		}
		n.report(o)
	}
}

// noteFailure is called with the link locked, for a call whose handler runs. The first reason counts.
func (in *Inbound) noteFailure(why *Error) {
	if in.failure != nil {
		return
	}
	if in.failure = why; in.began != 0 {
		(*in.conn.node.monitor.Load()).CallFailed(in.outcome())
	}
}

func (in *Inbound) outcome() Outcome {
	return Outcome{Method: in.method(), Incoming: true, Peer: in.conn.caller.addr, Took: in.conn.node.since(in.began), Err: in.failure}
}

// known returns the node's method of the declared name, whether or not the peer may call it.
func (b *binding) known() *Method {
	end := b.endpoint
	if e := (*b.conn.node.services.Load())[b.service]; end == nil && e != nil {
		end = e.endpoints[b.method]
	}
	if end == nil {
		return nil
	}
	return end.Method
}

// noteStart runs where the handler will, with the link locked.
func (in *Inbound) noteStart() {
	if in.began != 0 && in.binding.inbox.loop == nil {
		in.goroutine = sched.GoroutineID()
	}
}

// readError gives a monitor's copy of the handler's error. It runs the error's
// methods, so the link must not be locked.
func (in *Inbound) readError(err error) (read *Error) {
	defer in.conn.node.survive("reading a handler's error")
	read = errUnreadable
	return &Error{code: CodeOf(err), text: err.Error()}
}

var (
	errUnreadable = Errorf(Unknown, "the handler's error panicked when it was read")
	errLate       = Errorf(DeadlineExceeded, "the handler returned after the deadline")
)

// conclude is called with the link locked, once a handler that is monitored or
// observed has been answered for. Returned is from readError.
func (in *Inbound) conclude(returned *Error) {
	if returned != nil {
		in.noteFailure(returned)
	} else if in.method().Shape != OneWay && in.ctx.expired() {
		in.noteFailure(errLate) // the caller's word that it has given up is still on its way
	}
	if o := in.ctx.observation(); o != nil {
		o.failure = in.failure
	}
	if in.began != 0 {
		(*in.conn.node.monitor.Load()).CallEnded(in.outcome())
	}
}

// reportEnd is called with the link locked, before the connection's calls are failed.
func (c *conn) reportEnd(reason *Error) {
	m := c.node.monitor.Load()
	if m == nil || !c.drain.greeted || c.isGuest() {
		return
	}
	s := c.state(Queues{})
	switch {
	case c.inbound.length+c.calls.length > 0, c.dialer != nil && c.dialer.health.Load() == troubled:
	case c.drain.gotBye || c.drain.sentBye || c.drain.gotAway && c.dialer == nil:
		s.Phase = Left
	case c.dialer == nil && errors.Is(reason, transport.ErrClosedByPeer):
		s.Phase = HungUp
	}
	(*m).PeerGone(s)
}

// reportFailedDial is called with the link locked.
func (p *Peer) reportFailedDial() {
	if m := p.link.node.monitor.Load(); m != nil {
		(*m).PeerGone(p.state(Queues{}))
	}
}
