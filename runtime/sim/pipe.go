package sim

import (
	"bytes"
	"hash/crc32"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

const (
	maxWindow = 1 << 20
	maxFlight = 16 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A pipe is one direction of one lane. It is guarded by the world.
type pipe struct {
	world *World
	to    *end
	lane  int
	// window is how much may be in flight or unread before the writer waits.
	window int

	bytes    bytes.Buffer // those that have arrived, then those in flight
	arrived  int
	flights  []flight
	delivery task // of the first flight
	armed    bool
	stalled  bool // the first flight was dropped, and must be sent again
	// unanswered means that bytes were sent to an end that has failed.
	unanswered bool

	// Positions in the whole stream, and the frames yet to arrive, if they are followed.
	written, delivered int
	messages           []message

	readable, writable sched.Signal
}

// A flight is some packets that arrive together.
type flight struct {
	size int
	at   time.Duration
	last bool // it ends a socket's stream, and has no bytes
}

func (p *pipe) init(to *end, lane int) {
	p.world, p.to, p.lane, p.window = to.proc.world, to, lane, maxWindow
	p.delivery = task{proc: to.proc, label: "delivery", fire: p.deliver}
}

// await is called with the world locked, and unlocks it for the wait.
func (w *World) await(s *sched.Signal, reason string) {
	w.mu.Unlock()
	defer w.mu.Lock()
	s.Block(reason)
}

func (p *pipe) Read(b []byte) (int, error) {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	for p.arrived == 0 {
		if p.to.err != nil {
			return 0, p.to.err
		}
		p.world.await(&p.readable, "bytes to read")
	}
	return p.take(b), nil
}

// take moves bytes that have arrived to b.
func (p *pipe) take(b []byte) int {
	n, _ := p.bytes.Read(b[:min(len(b), p.arrived)])
	p.arrived -= n
	p.writable.Raise()
	return n
}

// Write is given whole frames by the engine.
func (p *pipe) Write(b []byte) (written int, err error) {
	w, from := p.world, p.to.other
	w.mu.Lock()
	defer w.mu.Unlock()
	if from.err != nil {
		return 0, from.err
	}
	w.chaos.moments.noteFrames(from, b)
	first := len(p.messages)
	if p.followed() {
		p.follow(b)
	}
	p.beginWrite(b)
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
		size := p.nextPiece(len(b) - written)
		if size == 0 {
			p.world.await(&p.writable, "room to write")
			continue
		}
		p.send(b[written : written+size])
		written += size
	}
	return written, nil
}

// beginWrite adds b to the run's digest. If the reader's end has failed, b brings a reset back.
func (p *pipe) beginWrite(b []byte) {
	from := p.to.other
	p.world.scheduler.addToDigest(from.id, uint64(crc32.Checksum(b, castagnoli)))
	if p.to.err != nil && from.connected() {
		from.expectReset(0)
	}
}

// nextPiece returns how many of a writer's n bytes leave together. It is 0 while the window is full.
func (p *pipe) nextPiece(n int) int {
	from := p.to.other
	size := min(n, maxFlight, p.window-p.bytes.Len())
	if size > 0 && from.link.random.oneIn(from.splitOdds) {
		size = 1 + from.link.random.below(size) // a packet may end anywhere
	}
	return size
}

func (p *pipe) send(b []byte) {
	p.bytes.Write(b)
	p.world.chaos.moments.noteSend(p.to.other)
	p.launch(flight{size: len(b)})
}

func (p *pipe) launch(f flight) {
	if p.to.err != nil {
		p.unanswered = true
		return
	}
	if w, l := p.world, p.to.other.link; w.explorer == nil {
		f.at = l.transmit(p.lane, f.size, w.clock.now()) + l.latency()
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
	if p.stalled = !p.to.other.passes(); p.stalled {
		p.dropIfWriterGone()
		return
	}
	ended := false
	for now, first := w.clock.now(), true; len(p.flights) > 0 && (first || w.explorer == nil && p.flights[0].at <= now); first = false {
		if ended = p.flights[0].last; !ended {
			p.arrived += p.flights[0].size
		}
		p.delivered += p.flights[0].size
		p.flights = p.flights[:copy(p.flights, p.flights[1:])]
	}
	for len(p.messages) > 0 && p.messages[0].end <= p.delivered {
		p.to.other.tap.arrive(&p.messages[0])
		p.record(trace.Receive, &p.messages[0])
		p.messages = p.messages[1:]
	}
	if ended {
		p.to.socket.endOfStream()
	}
	p.readable.Raise()
	p.arm()
}

// retransmit sends again what a cut has dropped.
func (p *pipe) retransmit() {
	if l := p.to.other.link; p.stalled && len(p.flights) > 0 && p.to.other.passes() {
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
	p.traceLosses()
}

// traceLosses is called when no further flight will leave, and so the messages outside the present ones are lost.
func (p *pipe) traceLosses() {
	end := p.delivered
	for _, f := range p.flights {
		end += f.size
	}
	for _, m := range p.messages {
		if m.end > end {
			p.world.tracer.lose(m.number)
		}
	}
}

// discard is called when the reader's end has failed. As on Linux, an open socket can still read what had arrived.
func (p *pipe) discard() {
	p.unanswered = p.unanswered || len(p.flights) > 0
	p.keep(0)
	if s := p.to.socket; s == nil || s.closed {
		p.arrived, p.bytes = 0, bytes.Buffer{}
	}
	p.readable.Raise()
}

// dropIfWriterGone loses what was dropped, if the writer's end has failed and so cannot send it again.
func (p *pipe) dropIfWriterGone() {
	if p.to.other.err != nil {
		p.writable.Raise()
		if p.stalled {
			p.keep(0)
		} else {
			p.traceLosses()
		}
	}
}

// followed reports whether a trace or a search needs to know what the pipe carries.
func (p *pipe) followed() bool { return p.world.plan.traced || p.world.explorer != nil }

// follow notes the frames in b, which is about to be sent.
func (p *pipe) follow(b []byte) {
	from := p.to.other
	for _, m := range from.tap.read(b, p.to.tap, p.world.tracer.enabled() || p.world.settings.graph != nil) {
		p.note(m)
	}
}

func (p *pipe) note(m message) {
	p.written += m.size
	m.end, m.number = p.written, p.world.tracer.numberMessage()
	p.record(trace.Send, &m)
	if p.to.err != nil {
		p.world.tracer.lose(m.number)
	}
	p.messages = append(p.messages, m)
}

func (p *pipe) record(kind trace.Kind, m *message) {
	if !p.world.tracer.enabled() || m.hidden || m.text == "" {
		return
	}
	node, peer := p.to.link.from, p.to.link.to
	if kind == trace.Send {
		node, peer = peer, node
	}
	p.world.tracer.add(trace.Event{Kind: kind, Node: node.name, Peer: peer.name, Message: m.number, Method: m.method, Text: m.text})
}
