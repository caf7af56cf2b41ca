package sim

import (
	"bytes"
	"hash/crc32"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

const (
	// window is how much may be in flight or unread before the writer waits.
	window    = 1 << 20
	maxFlight = 16 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A pipe is one direction of one lane. It is guarded by the world.
type pipe struct {
	world *World
	to    *end
	lane  int

	bytes    bytes.Buffer // those that have arrived, then those in flight
	arrived  int
	flights  []flight
	delivery task // of the first flight
	armed    bool
	stalled  bool // the first flight was dropped, and must be sent again

	// Positions in the whole stream, and the frames yet to arrive, if they are followed.
	written, delivered int
	messages           []message

	readable, writable sched.Signal
}

// A flight is some packets that arrive together.
type flight struct {
	size int
	at   time.Duration
}

func (p *pipe) init(to *end, lane int) {
	p.world, p.to, p.lane = to.proc.world, to, lane
	p.delivery = task{proc: to.proc, label: "delivery", fire: p.deliver}
}

// wait is called with the world locked.
func (p *pipe) wait(s *sched.Signal, reason string) {
	p.world.mu.Unlock()
	defer p.world.mu.Lock()
	s.Block(reason)
}

func (p *pipe) Read(b []byte) (int, error) {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	for p.arrived == 0 {
		if p.to.err != nil {
			return 0, p.to.err
		}
		p.wait(&p.readable, "bytes to read")
	}
	n, _ := p.bytes.Read(b[:min(len(b), p.arrived)])
	p.arrived -= n
	p.writable.Raise()
	return n, nil
}

// Write is given whole frames by the engine.
func (p *pipe) Write(b []byte) (written int, err error) {
	w, from := p.world, p.to.other
	w.mu.Lock()
	defer w.mu.Unlock()
	if from.err != nil {
		return 0, from.err
	}
	w.scheduler.addToDigest(from.id, uint64(crc32.Checksum(b, castagnoli)))
	first := len(p.messages)
	if w.plan.traced || w.explorer != nil {
		p.follow(b)
	}
	if p.to.err != nil && from.connected() {
		from.expectReset(0)
	}
	if w.explorer != nil {
		// Each frame is a flight, and no window ties one node's steps to another's.
		for _, m := range p.messages[first:] {
			p.send(b[written : written+m.size])
			written += m.size
		}
		return written, nil
	}
	for written < len(b) {
		if from.err != nil {
			return written, from.err
		}
		size := min(len(b)-written, maxFlight, window-p.bytes.Len())
		if size == 0 {
			p.wait(&p.writable, "room to write")
			continue
		}
		if from.link.random.oneIn(32) {
			size = 1 + from.link.random.below(size) // a packet may end anywhere
		}
		p.send(b[written : written+size])
		written += size
	}
	return written, nil
}

func (p *pipe) send(b []byte) {
	p.bytes.Write(b)
	if p.to.err != nil {
		return
	}
	f := flight{size: len(b)}
	if w, l := p.world, p.to.other.link; w.explorer == nil {
		f.at = l.transmit(p.lane, len(b), w.clock.now()) + l.latency()
	}
	p.flights = append(p.flights, f)
	p.arm()
}

func (p *pipe) arm() {
	if p.armed || p.stalled || len(p.flights) == 0 {
		return
	}
	p.armed = true
	if x := p.world.explorer; x != nil {
		x.classify(p)
	}
	p.world.scheduler.schedule(&p.delivery, p.flights[0].at-p.world.clock.now())
}

func (p *pipe) deliver() {
	w := p.world
	w.mu.Lock()
	defer w.mu.Unlock()
	p.armed = false
	if p.stalled = !p.to.other.link.open(); p.stalled {
		p.dropIfWriterGone()
		return
	}
	for now, first := w.clock.now(), true; len(p.flights) > 0 && (first || w.explorer == nil && p.flights[0].at <= now); first = false {
		p.arrived += p.flights[0].size
		p.delivered += p.flights[0].size
		p.flights = p.flights[:copy(p.flights, p.flights[1:])]
	}
	for len(p.messages) > 0 && p.messages[0].end <= p.delivered {
		p.to.other.tap.arrive(&p.messages[0])
		p.record(trace.Receive, &p.messages[0])
		p.messages = p.messages[1:]
	}
	p.readable.Raise()
	p.arm()
}

// retransmit sends again what a cut has dropped.
func (p *pipe) retransmit() {
	if l := p.to.other.link; p.stalled && len(p.flights) > 0 && l.open() {
		p.stalled = false
		p.flights[0].at = p.world.clock.now() + l.latency()
		p.arm()
	}
}

// keep loses all but the first n flights.
func (p *pipe) keep(n int) {
	if p.flights = p.flights[:n]; n == 0 {
		p.world.agenda.cancel(&p.delivery)
	}
}

// discard is called when the reader's end has failed.
func (p *pipe) discard() {
	p.keep(0)
	p.arrived, p.bytes = 0, bytes.Buffer{}
	p.readable.Raise()
}

// dropIfWriterGone loses what was dropped, if the writer's end has failed and so cannot send it again.
func (p *pipe) dropIfWriterGone() {
	if p.to.other.err != nil {
		p.writable.Raise()
		if p.stalled {
			p.keep(0)
		}
	}
}

// follow notes the frames in b, which is about to be sent.
func (p *pipe) follow(b []byte) {
	from := p.to.other
	for _, m := range from.tap.read(b, p.to.tap, p.world.tracer.enabled() || p.world.settings.graph != nil) {
		p.written += m.size
		m.end, m.number = p.written, p.world.tracer.numberMessage()
		p.record(trace.Send, &m)
		p.messages = append(p.messages, m)
	}
}

func (p *pipe) record(kind trace.Kind, m *message) {
	if !p.world.tracer.enabled() || m.hidden || m.text == "" {
		return
	}
	node, peer := p.to.link.from, p.to.link.to
	if kind == trace.Send {
		node, peer = peer, node
	}
	p.world.tracer.add(trace.Event{Kind: kind, Node: node.name, Peer: peer.name, Message: m.number, Text: m.text})
}
