package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Snapshot is a node's state at about one moment.
type Snapshot struct {
	Services []ServiceState
	// Loops has the node's own first, and then those that serve its services.
	Loops []*sched.Loop
	// Peers includes the connections that have ended while their handlers run on.
	Peers []PeerState
	// Total sums the peers' queues.
	Total Queues
	// Memory is the bytes that count against MemoryLimit.
	Memory, MemoryLimit int
	Uptime              time.Duration
}

// A ServiceState describes a registered service.
type ServiceState struct {
	Name               string
	Loop               *sched.Loop // nil for a parallel service
	Methods, Withdrawn []string
	Allowed            []string
}

// A Phase is where a connection is in its life.
type Phase uint8

// The phases.
const (
	Open Phase = iota
	Connecting
	Draining
	// Left means that it was drained and ended: its caller shut down, or it reached its maximum age.
	Left
	// HungUp means that its caller closed it with no call in flight. Over TCP, a killed process does that too.
	HungUp
	// Lost means that it ended in any other way.
	Lost
	// Unreachable means that the last dial failed.
	Unreachable
)

// A PeerState describes a connection, or a peer that wants one.
type PeerState struct {
	Addr, Identity string
	// Incarnation is zero without a connection.
	Incarnation uint64
	Dialled     bool
	Phase       Phase
	// Reason says why there is no connection.
	Reason    string
	Transport string
	// RoundTrip is zero if the transport does not know it.
	RoundTrip time.Duration
	Queues
}

// Queues count calls by where they are.
type Queues struct {
	// Waiting calls have arrived and not started. Running ones are in their handlers.
	Waiting, Running int
	// Queued calls wait for a connection or for credit. Sent ones wait for replies.
	Queued, Sent int
	UnsentBytes  int
}

func (q *Queues) add(more Queues) {
	q.Waiting += more.Waiting
	q.Running += more.Running
	q.Queued += more.Queued
	q.Sent += more.Sent
	q.UnsentBytes += more.UnsentBytes
}

// Snapshot takes time in proportion to the peers, and needs no loop.
func (n *Node) Snapshot() Snapshot {
	s := Snapshot{Loops: []*sched.Loop{n.loop}, MemoryLimit: n.limits.Memory, Uptime: time.Since(n.started)}
	services := *n.services.Load()
	for _, name := range slices.Sorted(maps.Keys(services)) {
		e := services[name]
		s.Services = append(s.Services, e.state())
		if e.loop != nil && !slices.Contains(s.Loops, e.loop) {
			s.Loops = append(s.Loops, e.loop)
		}
	}
	var wanting []PeerState
	s.Total = n.survey(func(p *Peer, q Queues) {
		if p.conn == nil && (p.dialing || p.dialErr != nil || q.Queued > 0) {
			wanting = append(wanting, p.state(q))
		}
	}, func(c *conn, q Queues) {
		if c.closed == nil || q.Running > 0 {
			s.Peers = append(s.Peers, c.state(q))
		}
	})
	s.Peers = append(s.Peers, wanting...)
	s.Memory = n.memory.Used()
	return s
}

func (e *Export) state() ServiceState {
	s := ServiceState{Name: e.service.Name, Loop: e.loop, Allowed: e.options.Allowed}
	for _, name := range slices.Sorted(maps.Keys(e.endpoints)) {
		if e.endpoints[name].withdrawn.Load() {
			s.Withdrawn = append(s.Withdrawn, name)
		} else {
			s.Methods = append(s.Methods, name)
		}
	}
	return s
}

func (c *conn) state(q Queues) PeerState {
	s := PeerState{Addr: c.caller.addr, Identity: c.identity.Name, Incarnation: c.theirs.Incarnation, Dialled: c.dialer != nil, Queues: q}
	if path, ok := c.transport.(transport.Path); ok {
		s.Transport, s.RoundTrip = path.Protocol(), path.RoundTrip()
	}
	switch {
	case c.closed != nil:
		s.Phase, s.Reason, s.RoundTrip = Lost, strings.TrimPrefix(status.Detail(c.closed), "the connection to "+s.Addr+" "), 0
	case c.refusal != nil:
		s.Phase = Draining
	}
	return s
}

func (p *Peer) state(q Queues) PeerState {
	s := PeerState{Addr: p.addr, Dialled: true, Phase: Connecting, Queues: q}
	if p.dialErr != nil {
		s.Phase, s.Reason = Unreachable, status.Detail(p.dialErr)
	}
	return s
}

// A CallState describes a call in flight.
type CallState struct {
	Method, Peer string
	Incoming     bool
	// State is a name from Queues, in lower case.
	State string
	// Age is negative for a call that began before the node had a Monitor.
	Age      time.Duration
	Deadline time.Time
	// Abandoned says why nobody waits for a running handler's reply any more.
	Abandoned *status.Error
	// Goroutine runs a parallel handler. It is zero if the age is unknown.
	Goroutine int64
}

// Calls returns the calls in flight, oldest first.
func (n *Node) Calls() (calls []CallState) {
	now := n.clock()
	age := func(began int64) time.Duration {
		if began == 0 {
			return -1
		}
		return time.Duration(max(now-began, 0))
	}
	outgoing := func(c *Call, state string) {
		calls = append(calls, CallState{Method: c.method.fullName, Peer: c.peer.addr, State: state, Age: age(c.began), Deadline: c.deadline})
	}
	queued := func(q *sendQueue) {
		for c := range q.calls.All() {
			outgoing(c, "queued")
		}
	}
	n.survey(func(p *Peer, _ Queues) { queued(&p.backlog) }, func(c *conn, _ Queues) {
		for _, in := range c.inbound.Sorted() {
			state := "waiting"
			if in.state == inRunning {
				state = "running"
			}
			calls = append(calls, CallState{in.method().fullName, c.caller.addr, true, state, age(in.began), in.ctx.deadline, in.failure, in.goroutine})
		}
		for _, call := range c.calls.Sorted() {
			outgoing(call, "sent")
		}
		for _, w := range c.windows {
			queued(&w.waiting)
		}
	})
	// As unsigned numbers, the unknown ages are the greatest.
	slices.SortStableFunc(calls, func(a, b CallState) int { return cmp.Compare(uint64(b.Age), uint64(a.Age)) })
	return calls
}
