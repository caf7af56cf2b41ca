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
	mtuCheckPeriod = 2 * transport.KeepAlivePeriod
	// mtuProbeSize fills at least one packet of any size.
	mtuProbeSize = 2 * maxDatagram
)

var errNarrowed = errors.New("large packets no longer get through (the path's MTU has shrunk)")

// An mtuCheck ends a connection whose path no longer carries its largest packets.
// quic-go never lowers its packet size, and keep-alives still get through, so the
// lanes would hang for ever. The next connection finds the new size.
type mtuCheck struct {
	state atomic.Uint32
	timer atomic.Pointer[time.Timer]
	next  *quicgo.SendStream // belongs to the check that runs
}

// The states of an mtuCheck. Its timer runs in all but resting.
const (
	resting uint32 = iota
	unwritten
	written // since the last check
)

// noteWrite comes before each write to a lane.
func (c *conn) noteWrite() {
	if m := &c.mtuCheck; m.state.Load() != written && m.state.Swap(written) == resting {
		c.checkLater()
	}
}

// checkLater schedules a check, which repeats until a whole period has had no write and no large packet.
func (c *conn) checkLater() {
	m, sent := &c.mtuCheck, c.quic.ConnectionStats().BytesSent
	m.timer.Store(time.AfterFunc(mtuCheckPeriod, func() {
		large := c.quic.ConnectionStats().BytesSent-sent > smallestPacket
		switch {
		case large && c.isTooNarrow():
			c.giveUp(errNarrowed)
		case c.quic.Context().Err() != nil:
		case large || !m.state.CompareAndSwap(unwritten, resting):
			m.state.Store(unwritten)
			c.checkLater()
		}
	}))
}

// isTooNarrow sends a probe, a stream of full packets. Only one such stream may be open, so being
// allowed another shows that the peer has read it.
func (c *conn) isTooNarrow() bool {
	m := &c.mtuCheck
	var err error
	if m.next == nil {
		if m.next, err = c.quic.OpenUniStream(); err != nil {
			return false
		}
	}
	before := c.quic.ConnectionStats()
	// The peer is still heard in an outage of this direction alone, and the back-off
	// after that can last as long again.
	timeout := 2*c.protocol.Timings.Silence + transport.KeepAlivePeriod + 4*before.SmoothedRTT
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	m.next.SetPriority(0, false)
	if m.next.TryWriteAll(make([]byte, mtuProbeSize)) != nil || m.next.Close() != nil {
		return false
	}
	m.next, err = c.quic.OpenUniStreamSync(ctx)
	// If nothing at all is heard, the keepAlive has the better reason.
	return errors.Is(err, context.DeadlineExceeded) && c.quic.ConnectionStats().PacketsReceived > before.PacketsReceived
}

// answerProbes reads and discards the peer's probes until the connection ends. The peer's lanes are accepted first.
func (c *conn) answerProbes(lanes func() (*quicgo.ReceiveStream, error)) {
	for _, err := lanes(); err == nil; {
		var s *quicgo.ReceiveStream
		if s, err = c.quic.AcceptUniStream(context.Background()); err == nil {
			_, _ = io.Copy(io.Discard, s) // the connection's failure comes again
		}
	}
	if t := c.mtuCheck.timer.Load(); t != nil {
		t.Stop()
	}
}
