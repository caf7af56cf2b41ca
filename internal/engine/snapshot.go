package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// Snapshot takes time in proportion to the peers, and needs no loop.
func (n *Node) Snapshot() observe.Snapshot {
	s := observe.Snapshot{Loops: []*sched.Loop{n.loop}, MemoryLimit: n.limits.Memory, Uptime: time.Since(n.started)}
	for _, e := range n.services.All() {
		s.Services = append(s.Services, e.State())
		if l := e.Loop(); l != nil && !slices.Contains(s.Loops, l) {
			s.Loops = append(s.Loops, l)
		}
	}
	var wanting []observe.PeerState
	s.Total = n.survey(func(p *Peer, q observe.Queues) {
		if p.conn == nil && (p.dial.Dialing() || p.dial.Err() != nil || q.Queued > 0) {
			wanting = append(wanting, p.state(q))
		}
	}, func(c *conn, q observe.Queues) {
		if c.closed == nil || q.Running > 0 {
			s.Peers = append(s.Peers, c.state(q))
		}
	})
	s.Peers = append(s.Peers, wanting...)
	s.Memory = n.memory.Used()
	return s
}

func (c *conn) state(q observe.Queues) observe.PeerState {
	s := observe.PeerState{Addr: c.caller.addr, Identity: c.identity.Name, Incarnation: c.theirs.Incarnation, Dialled: c.dialer != nil, Queues: q}
	if path, ok := c.transport.(transport.Path); ok {
		s.Transport, s.RoundTrip = path.Protocol(), path.RoundTrip()
		if c.hasRoad() {
			s.Transport += "+TCP"
		}
	}
	switch {
	case c.closed != nil:
		s.Phase, s.Reason, s.RoundTrip = observe.Lost, strings.TrimPrefix(status.Detail(c.closed), "the connection to "+s.Addr+" "), 0
	case c.refusal != nil && !c.isDownstream():
		s.Phase = observe.Draining
	}
	return s
}

func (p *Peer) state(q observe.Queues) observe.PeerState {
	s := observe.PeerState{Addr: p.addr, Dialled: true, Phase: observe.Connecting, Queues: q}
	if p.dial.Err() != nil {
		s.Phase, s.Reason = observe.Unreachable, status.Detail(p.dial.Err())
	}
	return s
}

// Calls returns the calls in flight, oldest first.
func (n *Node) Calls() (calls []observe.CallState) {
	age := func(o *observe.Call) time.Duration {
		if o == nil {
			return -1
		}
		return time.Since(o.Began)
	}
	outgoing := func(c *Call, state string) {
		calls = append(calls, observe.CallState{Method: c.method.FullName(), Peer: c.peer.addr, State: state, Age: age(c.observation), Deadline: c.deadline})
	}
	queued := func(q *sendQueue) {
		for c := range q.calls.All() {
			outgoing(c, "queued")
		}
	}
	n.survey(func(p *Peer, _ observe.Queues) { queued(&p.backlog) }, func(c *conn, _ observe.Queues) {
		for _, in := range c.inbound.Sorted() {
			state := "waiting"
			if in.state == inRunning {
				state = "running"
			}
			deadline, _ := in.ctx.Deadline()
			calls = append(calls, observe.CallState{Method: in.method().FullName(), Peer: c.caller.addr, Incoming: true, State: state,
				Age: age(in.observation), Deadline: deadline, Abandoned: in.failure, Goroutine: in.goroutine})
		}
		for _, call := range c.calls.Sorted() {
			outgoing(call, "sent")
		}
		for _, w := range c.windows {
			queued(&w.waiting)
		}
	})
	// As unsigned numbers, the unknown ages are the greatest.
	slices.SortStableFunc(calls, func(a, b observe.CallState) int { return cmp.Compare(uint64(b.Age), uint64(a.Age)) })
	return calls
}

// Usage takes time in proportion to the connections and peers.
func (n *Node) Usage() (u observe.Usage) {
	total := n.survey(func(*Peer, observe.Queues) {}, func(c *conn, _ observe.Queues) {
		if c.closed != nil && c.running > 0 {
			return // an orphan
		}
		u.Connections++
		u.Streams += len(c.streams)
		if !c.drain.Got(frame.Last) && !c.isToSelf() && c.bridge == nil {
			u.Accepting++
		}
	})
	// A handler can outlast its connection.
	u.Incoming, u.Outgoing = total.Waiting+n.handlers.Running(), total.Queued+total.Sent
	u.Memory = n.memory.Used()
	return u
}

// survey visits each peer, connection and orphan with its peer's lock held, sums their queues, and brings
// the node's count of memory up to date. Peers come first: calls move from them to connections.
func (n *Node) survey(eachPeer func(*Peer, observe.Queues), eachConn func(*conn, observe.Queues)) (total observe.Queues) {
	conns := n.openConns()
	for orphan := range n.orphans.Range {
		conns = append(conns, orphan.(*conn))
	}
	slices.SortFunc(conns, olderFirst)
	for _, p := range n.dialledPeers(anyPeer) {
		p.lock.Lock()
		q := observe.Queues{Queued: p.backlog.length}
		total.Add(q)
		eachPeer(p, q)
		p.lock.memory.Sync()
		p.lock.Unlock()
	}
	for _, c := range slices.Compact(conns) { // one that is just ending may be there twice
		c.lock.Lock()
		q := c.queues()
		total.Add(q)
		eachConn(c, q)
		c.lock.memory.Sync()
		c.lock.Unlock()
	}
	return total
}

func (c *conn) queues() observe.Queues {
	return observe.Queues{Waiting: c.inbound.Len() - c.running, Running: c.running,
		Queued: c.outgoing() - c.calls.Len(), Sent: c.calls.Len(), UnsentBytes: c.ordered.Bytes() + c.bulk.Bytes()}
}
