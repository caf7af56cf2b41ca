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
	signs := make(omens, 1)
	t := &quicgo.Transport{
		Tracer: signs,
		Conn: &dialSocket{socket: p.newSocket(udp), answered: to.Answered, unreachable: func(why syscall.Errno) {
			fail(why)
			if why == syscall.ECONNREFUSED {
				signs.add(errPortClosed)
			}
		}},
	}
	dialled, err := t.Dial(ctx, remote, p.Security.Client(to.Host), settings())
	if err != nil {
		release(t)
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() && ctx.Err() == nil {
			return nil, ipnet.Silence("UDP", transport.HandshakeSilence)
		}
		return nil, p.explain(err)
	}
	c := &conn{protocol: p, quic: dialled, release: func() { release(t) }}
	if err := c.openLanes(); err != nil {
		return nil, err
	}
	go c.heed(signs)
	return c, nil
}

// omens are signs that the peer has lost the connection, which anybody could
// have forged: ICMP messages, and resets from a peer that has come back with
// another reset key.
type omens chan error

func (o omens) add(meaning error) {
	select {
	case o <- meaning:
	default:
	}
}

func (o omens) Close() error { return nil }

// RecordEvent is told of the packets that belong to no connection.
func (o omens) RecordEvent(event qlogwriter.Event) {
	if e, ok := event.(qlog.PacketDropped); ok && e.Trigger == qlog.PacketDropUnknownConnectionID && e.Raw.Length == resetSize {
		o.add(errReplaced)
	}
}

// heed ends the connection when the peer's silence bears an omen out.
func (c *conn) heed(signs omens) {
	for {
		select {
		case <-c.quic.Context().Done():
			return
		case meaning := <-signs:
			if c.staysSilent() {
				c.verdict.Store(&meaning)
				c.Close("it did not answer")
			}
		}
	}
}

// staysSilent reports whether the next packets, retransmissions included, all go unanswered.
func (c *conn) staysSilent() bool {
	const probes, poll, patience = 2, 50 * time.Millisecond, 300 * time.Millisecond
	before := c.quic.ConnectionStats()
	silentFor := func(d time.Duration) bool {
		select {
		case <-c.quic.Context().Done():
			return false
		case <-time.After(d):
			return c.quic.ConnectionStats().PacketsReceived == before.PacketsReceived
		}
	}
	for c.quic.ConnectionStats().PacketsSent < before.PacketsSent+probes {
		if !silentFor(poll) {
			return false
		}
	}
	return silentFor(min(patience+3*before.SmoothedRTT, transport.KeepAlivePeriod))
}
