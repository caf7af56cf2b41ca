package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Monitor is told what a Snapshot cannot show, because it is over. Its methods
// may run with a peer's lock held, so they must be brief and must not use the node.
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
	Err  *status.Error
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
func (c *Call) report(err *status.Error) {
	c.node.report(Outcome{Method: c.method, Peer: c.peer.addr, Refused: err != nil && err.Unstarted, Took: c.node.since(c.began), Err: err})
}

// reportRefusal takes a call that no peer has taken.
func (c *Call) reportRefusal(err *status.Error) {
	o := Outcome{Method: c.method, Refused: true, Err: err}
	if c.peer != nil {
		o.Peer = c.peer.addr
	}
	c.node.report(o)
}

func (in *Inbound) reportRefusal(why *status.Error) {
	if b, n := in.binding, in.conn.node; n.monitor.Load() != nil {
		o := Outcome{Method: b.known(), Incoming: true, Peer: in.conn.caller.addr, Refused: true, Err: why}
		if o.Method == nil {
			o.Requested = fmt.Sprintf("%.100s/%.100s", b.service, b.method)
		}
		n.report(o)
	}
}

// noteFailure is called with the peer's lock held, for a call whose handler runs. The first reason counts.
func (in *Inbound) noteFailure(why *status.Error) {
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

// noteStart runs where the handler will, with the peer's lock held.
func (in *Inbound) noteStart() {
	if in.began != 0 && in.binding.inbox.loop == nil {
		in.goroutine = sched.GoroutineID()
	}
}

// readError gives a monitor's copy of the handler's error. It runs the error's
// methods, so the peer's lock must not be held.
func (in *Inbound) readError(err error) (read *status.Error) {
	defer in.conn.node.survive("reading a handler's error")
	read = errUnreadable
	return &status.Error{Code: status.CodeOf(err), Text: err.Error()}
}

var (
	errUnreadable = status.Errorf(status.Unknown, "the handler's error panicked when it was read")
	errLate       = status.Errorf(status.DeadlineExceeded, "the handler returned after the deadline")
)

// conclude is called with the peer's lock held, once a handler that is monitored or
// observed has been answered for. Returned is from readError.
func (in *Inbound) conclude(returned *status.Error) {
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

// reportEnd is called with the peer's lock held, before the connection's calls are failed.
func (c *conn) reportEnd(reason *status.Error) {
	m := c.node.monitor.Load()
	if m == nil || !c.greeted || c.isLocalCaller() {
		return
	}
	s := c.state(Queues{})
	switch {
	case c.inbound.Len()+c.calls.Len() > 0, c.dialer != nil && c.dialer.health.Load() == troubled:
	case c.saidBye() || c.drain.Got(frame.Away) && c.dialer == nil:
		s.Phase = Left
	case c.dialer == nil && errors.Is(reason, transport.ErrClosedByPeer):
		s.Phase = HungUp
	}
	(*m).PeerGone(s)
}

// reportFailedDial is called with the peer's lock held.
func (p *Peer) reportFailedDial() {
	if m := p.lock.node.monitor.Load(); m != nil {
		(*m).PeerGone(p.state(Queues{}))
	}
}
