package sim

import (
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
)

// A trigger is what a random fault waits for.
type trigger uint8

const (
	anyStep trigger = iota
	busiestNode
	diskWrite     // a node is about to change its disk, or to sync it
	diskSync      // a sync has returned
	firstMessage  // a node calls a method that it has not called for a while
	trafficChange // a quiet link comes to life, or another node becomes the busiest
	testsAim      // a function given to World.Aim names a node
)

// A moment is an event of the present step that a fault may be waiting for.
type moment struct {
	trigger    trigger
	node, peer *Node
	method     *method
	unnamed    bool // it is on a socket, where a link that comes to life is the only sign of a first message
}

// moments watches the traffic and the disks for points at which a fault is
// likely to matter. It knows nothing of any protocol. It is guarded by the world.
type moments struct {
	watching bool
	present  []moment

	methods  []*method
	declared map[*tap][]tappedMethod // by their numbers on a connection
	senders  []*sender
	byNode   map[*Node]*sender
	busiest  *Node
	sends    int
	// reign counts what the busiest node has sent to servers since it became that, and since the last fault.
	reign       int
	reignBegan  time.Duration
	serversTalk bool
	served      bool // a call of a client has succeeded
}

// A method is a kind of message: a method, or one variant of its request.
type method struct {
	name   string
	rhythm rhythm
	calls  int // by nodes that are no clients
}

// A sender is what one life of a node has sent.
type sender struct {
	proc     *process
	load     int
	sends    int
	rhythm   rhythm
	lastCall map[*method]sending
	lastTo   map[*Node]time.Duration
}

type sending struct {
	at    time.Duration
	sends int
}

// A rhythm learns the longest gap that is usual between messages, such as a heartbeat's.
type rhythm struct{ usual time.Duration }

// broken reports whether a gap is much longer than is usual.
func (r *rhythm) broken(gap time.Duration) bool {
	long := gap > 5*r.usual/2
	if gap > 0 {
		r.usual = max(r.usual-r.usual/32, min(gap, 2*r.usual+time.Millisecond))
	}
	return long
}

const (
	// A method is new again to a node that has sent so much else since it last called it.
	forgottenAfter = 16
	// With so many kinds of message, new variants count as their method: a tag may be mere data.
	maxKinds = 32
	// What one send adds to its node's load.
	unitLoad = 256
)

func (m *moments) note(event moment) { m.present = append(m.present, event) }

func (m *moments) forget() { m.present = m.present[:0] }

func (m *moments) sender(p *process) *sender {
	s := m.byNode[p.node]
	if s == nil {
		if s = new(sender); m.byNode == nil {
			m.byNode = map[*Node]*sender{}
		}
		m.byNode[p.node], m.senders = s, append(m.senders, s)
	}
	if s.proc != p {
		*s = sender{proc: p, rhythm: s.rhythm, lastCall: map[*method]sending{}, lastTo: map[*Node]time.Duration{}}
	}
	return s
}

// noteFrames is given what the engine writes to a connection.
func (m *moments) noteFrames(from *end, b []byte) {
	var f frame.Frame
	for rest, ok := f.Cut(b); ok; rest, ok = f.Cut(rest) {
		switch {
		case f.Kind == frame.Declare: // which may come long before the faults begin
			m.declare(from.tap, &f)
		case f.Kind == frame.Call && m.watching:
			if known := m.declared[from.tap]; f.Method < uint64(len(known)) {
				m.noteCall(from, m.classify(known[f.Method], &f))
			}
		case f.Kind == frame.Reply && f.Status == nil && from.link.to.client:
			m.served = true
		}
	}
}

func (m *moments) declare(connection *tap, f *frame.Frame) {
	if f.Method != uint64(len(m.declared[connection])) {
		return // it is repeated, after a detour
	}
	if m.declared == nil {
		m.declared = map[*tap][]tappedMethod{}
	}
	m.declared[connection] = append(m.declared[connection], declared(f.Payload))
}

// classify returns the kind of a call. Many protocols send every kind through one method.
func (m *moments) classify(called tappedMethod, f *frame.Frame) *method {
	name := called.name
	if called.request != nil && f.Inflated == 0 {
		if variant := called.request.Variant(f.Payload); variant != "" {
			name += " {" + variant + "}"
		}
	}
	at := m.indexOf(name)
	if at < 0 && len(m.methods) >= maxKinds {
		name = called.name
		at = m.indexOf(name)
	}
	if at < 0 {
		at, m.methods = len(m.methods), append(m.methods, &method{name: name})
	}
	return m.methods[at]
}

func (m *moments) indexOf(name string) int {
	return slices.IndexFunc(m.methods, func(known *method) bool { return known.name == name })
}

func (m *moments) noteCall(from *end, called *method) {
	s, n, now := m.sender(from.proc), from.proc.node, from.proc.world.clock.now()
	last, before := s.lastCall[called]
	if !before || called.rhythm.broken(now-last.at) || s.sends-last.sends > forgottenAfter {
		m.note(moment{trigger: firstMessage, node: n, peer: from.link.to, method: called})
	}
	s.lastCall[called] = sending{now, s.sends}
	s.load += unitLoad // a call counts twice, so that a leader outweighs a lone follower
	called.calls += int(bit(!n.client))
}

func (m *moments) serverMethods() []*method {
	return slices.DeleteFunc(slices.Clone(m.methods), func(called *method) bool { return called.calls == 0 })
}

// commonestOf returns the call with which a node takes up the main role.
func commonestOf(methods []*method) *method {
	return slices.MaxFunc(methods, func(a, b *method) int { return a.calls - b.calls })
}

// serversWorkAlone reports whether the servers do their work without a word to each other.
func (m *moments) serversWorkAlone() bool { return m.served && !m.serversTalk }

// steady reports whether the busiest node has stayed so for about so many rounds of messages.
func (m *moments) steady(rounds int) bool {
	return m.busiest != nil && m.reign >= rounds*max(1, len(m.byNode[m.busiest].lastTo))
}

// hasRole reports whether n has called a method since some time. With no method, it must have become the busiest.
func (m *moments) hasRole(n *Node, role *method, since time.Duration) bool {
	if role == nil {
		return n == m.busiest && m.reignBegan > since && m.steady(2)
	}
	s := m.byNode[n]
	return s != nil && s.lastCall[role].at > since
}

// settled reports whether the nodes have sent enough to be past their start.
func (m *moments) settled() bool { return m.sends > 8*len(m.senders) }

// noteSend is called for the bytes of any connection, whatever they mean.
func (m *moments) noteSend(from *end) {
	if !m.watching {
		return
	}
	w, n, peer := from.proc.world, from.proc.node, from.link.to
	s, now := m.sender(from.proc), w.clock.now()
	if !peer.client && !n.client {
		if last, before := s.lastTo[peer]; !before || s.rhythm.broken(now-last) {
			m.note(moment{trigger: trafficChange, node: n, peer: peer, unnamed: from.socket != nil})
		}
		s.lastTo[peer], m.serversTalk = now, true
		m.reign += int(bit(n == m.busiest))
	}
	s.sends++
	if s.load += unitLoad; peer.client {
		s.load -= unitLoad * 3 / 4 // any server may be turning clients away
	}
	if m.sends++; m.sends%(2*len(m.senders)) == 0 {
		for _, other := range m.senders {
			other.load -= other.load / 4
		}
	}
	if n != m.busiest && s.inService() {
		if holder := m.byNode[m.busiest]; holder == nil || s.load > holder.load*5/4 || !holder.inService() && s.outweighsAll(m.senders) {
			m.busiest, m.reign, m.reignBegan = n, 0, now
			m.note(moment{trigger: busiestNode, node: n, peer: peer})
		}
	}
}

// inService leaves out clients, and nodes that may be busy only with retries because a fault has struck them.
func (s *sender) inService() bool {
	n := s.proc.node
	return !n.client && !s.proc.dead.Load() && !n.underFault()
}

func (n *Node) underFault() bool {
	return slices.ContainsFunc(n.world.chaos.outages, func(o *outage) bool { return o.node == n && o.disables })
}

func (s *sender) outweighsAll(senders []*sender) bool {
	return !slices.ContainsFunc(senders, func(other *sender) bool {
		return other != s && s.load <= other.load*5/4 && other.inService()
	})
}

// watchDisk is the wait that comes before each change to a node's disk.
func (n *Node) watchDisk(durable bool) {
	n.noteMoment(diskWrite)
	if n.awaitDisk(durable); durable {
		n.noteMoment(diskSync)
	}
}

func (n *Node) noteMoment(t trigger) {
	n.world.mu.Lock()
	defer n.world.mu.Unlock()
	if m := &n.world.chaos.moments; m.watching {
		m.note(moment{trigger: t, node: n})
	}
}
