package quic

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	quicgo "github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlog"
	"github.com/quic-go/quic-go/qlogwriter"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

// Dial gives each connection a connected socket of its own, because only such a
// socket hears from the kernel that nobody listens at the other end.
func (p *protocol) Dial(ctx context.Context, to ipnet.Target) (transport.Conn, error) {
	remote := net.UDPAddrFromAddrPort(to.Addr)
	udp, err := net.DialUDP("udp", nil, remote)
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	hints := make(lossHints, 1)
	s := &dialSocket{socket: p.newSocket(udp), answered: to.Answered}
	s.lost = func(why syscall.Errno) {
		if why == syscall.ECONNREFUSED {
			hints.add(errPortClosed)
			fail(why)
		} else if why != syscall.ENOBUFS && why != syscall.ENOMEM && !s.heard.Load() {
			// A lack of buffers says nothing of the path, and an answer shows that there is one.
			fail(why)
		}
	}
	t := &quicgo.Transport{Tracer: hints, Conn: s}
	dialled, err := t.Dial(ctx, remote, p.Security.Client(to.Host, transport.Expected(ctx)), settings(p.Timings.Dial))
	if err != nil {
		release(t)
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && ctx.Err() == nil {
			return nil, ipnet.Silence("UDP", p.Timings.Dial)
		}
		return nil, p.explain(err)
	}
	c := &conn{protocol: p, quic: dialled, release: func() { release(t) }}
	if err := c.open(s.socket, nil); err != nil {
		return nil, err
	}
	go c.checkHints(hints)
	return c, nil
}

// lossHints suggest that the peer has lost the connection. They are no proof, because anybody
// could forge them: ICMP messages, and resets from a peer that has come back with
// another reset key.
type lossHints chan error

func (h lossHints) add(meaning error) {
	select {
	case h <- meaning:
	default:
	}
}

func (h lossHints) Close() error { return nil }

// RecordEvent is told of the packets that belong to no connection.
func (h lossHints) RecordEvent(event qlogwriter.Event) {
	if e, ok := event.(qlog.PacketDropped); ok && e.Trigger == qlog.PacketDropUnknownConnectionID && e.Raw.Length == resetSize {
		h.add(errReplaced)
	}
}

// checkHints ends the connection if the peer stays silent after a hint.
func (c *conn) checkHints(hints lossHints) {
	for {
		select {
		case <-c.quic.Context().Done():
			return
		case meaning := <-hints:
			if c.staysSilent() {
				c.giveUp(meaning)
			}
		}
	}
}

// staysSilent reports whether the peer answers nothing for half a second. It keeps
// asking, so that a firewall that rejects packets for a moment ends no connection.
func (c *conn) staysSilent() bool {
	const probes, poll, timeout = 2, 50 * time.Millisecond, 500 * time.Millisecond
	before := c.quic.ConnectionStats()
	for left := min(timeout+3*before.SmoothedRTT, transport.KeepAlivePeriod); left > 0; {
		c.alive.last.repeat()
		c.alive.ping()
		select {
		case <-c.quic.Context().Done():
			return false
		case <-time.After(poll):
		}
		now := c.quic.ConnectionStats()
		if now.PacketsReceived != before.PacketsReceived {
			return false
		}
		if now.PacketsSent >= before.PacketsSent+probes {
			left -= poll
		}
	}
	return true
}
