package quic

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/rpcgen/rpcgen/internal/transport"
)

const (
	gaugePeriod = 2 * transport.KeepAlivePeriod
	// gaugeSize fills at least one packet of any size.
	gaugeSize = 2 * maxDatagram
)

var errNarrowed = errors.New("large packets no longer get through (the path's MTU has shrunk)")

// A gauge ends a connection whose path has become too narrow for it. quic-go never lowers
// its packet size, and keep-alives still get through, so the lanes would hang for ever.
// The next connection finds the new size.
type gauge struct {
	state atomic.Uint32
	timer atomic.Pointer[time.Timer]
	next  *quicgo.SendStream // belongs to the check that runs
}

// A gauge's states. It has a timer unless it rests.
const (
	resting uint32 = iota
	unwritten
	written // since the last check
)

// noteWrite comes before each write to a lane.
func (c *conn) noteWrite() {
	if g := &c.gauge; g.state.Load() != written && g.state.Swap(written) == resting {
		c.checkLater()
	}
}

// checkLater goes on until a whole period has had no write and no large packet.
func (c *conn) checkLater() {
	g, sent := &c.gauge, c.quic.ConnectionStats().BytesSent
	g.timer.Store(time.AfterFunc(gaugePeriod, func() {
		large := c.quic.ConnectionStats().BytesSent-sent > smallestPacket
		switch {
		case large && c.isTooNarrow():
			c.giveUp(errNarrowed)
		case c.quic.Context().Err() != nil:
		case large || !g.state.CompareAndSwap(unwritten, resting):
			g.state.Store(unwritten)
			c.checkLater()
		}
	}))
}

// isTooNarrow sends a stream of full packets. Only one such stream may be open, so being
// allowed another shows that the peer has read it.
func (c *conn) isTooNarrow() bool {
	g := &c.gauge
	var err error
	if g.next == nil {
		if g.next, err = c.quic.OpenUniStream(); err != nil {
			return false
		}
	}
	before := c.quic.ConnectionStats()
	// The peer is still heard in an outage of this direction alone, and the back-off
	// after that can last as long again.
	patience := 2*c.protocol.Timings.Silence + transport.KeepAlivePeriod + 4*before.SmoothedRTT
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	g.next.SetPriority(0, false)
	if g.next.TryWriteAll(make([]byte, gaugeSize)) != nil || g.next.Close() != nil {
		return false
	}
	g.next, err = c.quic.OpenUniStreamSync(ctx)
	// If nothing at all is heard, the keepAlive has the better reason.
	return errors.Is(err, context.DeadlineExceeded) && c.quic.ConnectionStats().PacketsReceived > before.PacketsReceived
}

// answerGauges runs until the connection ends. The peer's lanes are accepted first.
func (c *conn) answerGauges(lanes func() (*quicgo.ReceiveStream, error)) {
	for _, err := lanes(); err == nil; {
		var s *quicgo.ReceiveStream
		if s, err = c.quic.AcceptUniStream(context.Background()); err == nil {
			_, _ = io.Copy(io.Discard, s) // the connection's failure comes again
		}
	}
	if t := c.gauge.timer.Load(); t != nil {
		t.Stop()
	}
}
