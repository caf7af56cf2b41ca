package sim

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// lanes is how many a connection has, as in the QUIC transport.
const lanes = 2

// maxRetransmit is the longest that a lost packet waits to be sent again.
const maxRetransmit = 2 * time.Second

var (
	errIdle  = errors.New("timeout: no recent network activity")
	errReset = errors.New("received a stateless reset")
)

// A protocol holds the numbers in which QUIC and TCP differ.
type protocol struct {
	// A dial is repeated, at twice the interval each time, until it times out.
	firstRetry, dialTimeout time.Duration
	// keepAlive is the longest that a healthy connection is quiet, and maxSilence
	// the longest that an end takes to give up a silent peer.
	keepAlive, maxSilence time.Duration
	// One packet in splitOdds ends before it has to.
	splitOdds int
}

func quic(t transport.Timings) protocol {
	return protocol{
		firstRetry: 200 * time.Millisecond, dialTimeout: t.Dial,
		keepAlive: transport.KeepAlivePeriod, maxSilence: t.Notice(), splitOdds: 32,
	}
}

// tcp has the defaults of Linux and of package net.
var tcp = protocol{
	firstRetry: time.Second, dialTimeout: 127 * time.Second,
	keepAlive: 15 * time.Second, maxSilence: 150 * time.Second, splitOdds: 8,
}

// An end is one side of a connection. It is guarded by the world. Keep-alives
// are not sent: an end sets timers for when their absence would be noticed.
type end struct {
	proc   *process
	other  *end
	link   *link // to the other end
	sends  flow
	id     uint64
	remote string
	in     [lanes]pipe
	lanes  []io.ReadWriter
	tap    *tap
	socket *socket // nil if the connection is rpcgen's own
	err    error
	protocol

	timeout *task // runs while the other end is silent
	closing *task // a packet on its way, which says that the other end is gone
}

type lane struct {
	io.Reader
	out *pipe
}

func (l lane) Write(b []byte) (int, error) { return l.out.Write(b) }

// TryWrite sometimes takes nothing, as if the socket were full.
func (l lane) TryWrite(b []byte) (taken int, done bool) {
	p := l.out
	p.world.mu.Lock()
	full := p.bytes.Len()+len(b) > p.window || p.to.other.link.random.oneIn(16)
	p.world.mu.Unlock()
	if !full {
		taken, _ = p.Write(b) // the next write fails too
	}
	return taken, taken == len(b)
}

func (e *end) join(other *end) {
	e.other, e.tap = other, new(tap)
	for i := range e.in {
		e.in[i].init(e, i)
		e.lanes = append(e.lanes, lane{&e.in[i], &other.in[i]})
	}
}

func (e *end) Lanes() []io.ReadWriter                { return e.lanes }
func (e *end) KeepsAlive() bool                      { return true }
func (e *end) RemoteAddr() string                    { return e.remote }
func (e *end) PeerCertificates() []*x509.Certificate { return e.link.to.certificate }

func (e *end) Close(reason string) { e.proc.world.locked(func() { e.close(reason) })() }

// close sends one packet, which may overtake data or be lost.
func (e *end) close(reason string) {
	if e.err == nil {
		e.other.expect(e.link.latency(), fmt.Errorf("%w: %s", transport.ErrClosedByPeer, reason))
		e.fail(net.ErrClosed)
	}
}

// fail ends this side alone.
func (e *end) fail(err error) {
	if e.err != nil {
		return
	}
	e.err = err
	a := &e.proc.world.agenda
	a.cancel(e.timeout)
	a.cancel(e.closing)
	for i := range e.in {
		e.in[i].discard()
		e.other.in[i].dropIfWriterGone()
	}
	e.other.review()
}

// crash is fail, and loses some of what had been written but may not have left.
func (e *end) crash(choose func(n int) int) {
	if e.err == nil && e.other.proc != e.proc {
		for i := range e.other.in {
			if p := &e.other.in[i]; len(p.flights) > 0 {
				p.keep(choose(len(p.flights) + 1))
			}
		}
	}
	e.fail(net.ErrClosed)
}

// after schedules a way for this end to find the connection lost.
func (e *end) after(d time.Duration, err error, fire func()) *task {
	t := &task{proc: e.proc, id: mix(e.id, hashOf(err.Error())), label: err.Error(), fire: e.proc.world.locked(fire)}
	e.proc.world.scheduler.schedule(t, d)
	return t
}

func (e *end) lose(err error) {
	shown := err
	if e.socket != nil {
		shown = errno(err)
	}
	e.proc.node.record(trace.Note, "the connection to %s ends: %v", e.link.to, shown)
	e.fail(err)
}

// expect makes the end fail with err after d, in place of any earlier such packet.
func (e *end) expect(d time.Duration, err error) {
	if e.err != nil {
		return
	}
	e.proc.world.agenda.cancel(e.closing)
	e.closing = e.after(d, err, func() {
		if e.closing = nil; e.other.link.open() {
			e.lose(err)
		}
	})
}

// connected reports whether a packet would get to the other node, and an answer back.
func (e *end) connected() bool {
	return e.link.reaches(e.other.link, e.socket != nil)
}

// expectReset schedules the reset that comes back when a packet, sent after wait,
// reaches a node that has forgotten the connection.
func (e *end) expectReset(wait time.Duration) {
	wait += e.link.latency() + e.other.link.latency()
	if e.closing == nil || e.closing.due > e.proc.world.clock.later(wait) {
		e.expect(wait, errReset)
	}
}

// review sets the end's timers by the state of the network.
func (e *end) review() {
	if e.err != nil {
		return
	}
	if e.socket != nil && e.socket.closed && e.other.err != nil {
		e.fail(net.ErrClosed) // nobody is left to take its last bytes
		return
	}
	connected := e.connected()
	switch {
	case connected && e.other.err == nil:
		e.proc.world.agenda.cancel(e.timeout)
		e.timeout = nil
	case e.timeout == nil:
		e.timeout = e.after(e.link.between(e.maxSilence-e.keepAlive, e.maxSilence), errIdle, func() { e.lose(errIdle) })
	}
	if connected && e.other.err != nil && e.closing == nil {
		nextPacket := e.keepAlive
		if e.other.in[0].unanswered {
			nextPacket = min(nextPacket, maxRetransmit)
		}
		e.expectReset(e.link.between(time.Millisecond, nextPacket))
	}
	for i := range e.in {
		e.in[i].retransmit()
	}
}
