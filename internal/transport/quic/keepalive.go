package quic

import (
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
)

const (
	// checkPeriod gives an idle connection a ping at every second check.
	checkPeriod = transport.KeepAlivePeriod / 2
	// retryPeriod takes its place while a ping is unanswered.
	retryPeriod = 200 * time.Millisecond
)

// A keepAlive ends a connection whose peer stays silent. quic-go's idle timeout
// cannot do that job. It counts a pause of this process against the peer, and
// its retransmissions back off so far that none may come between the end of an
// outage and the timeout.
type keepAlive struct {
	conn    *conn
	last    *lastDatagram
	pinging atomic.Bool
	timer   *time.Timer

	// Only check touches these.
	watch      *transport.Watch
	received   uint64
	recovering bool // the last silence was longer than an idle connection's
}

func (k *keepAlive) start(c *conn, s *socket, to *net.UDPAddr) {
	k.conn, k.last, k.watch = c, s.out.remember(to), transport.NewWatch(c.protocol.Timings, checkPeriod)
	k.timer = time.AfterFunc(time.Hour, k.check) // check must not run before it has the timer
	k.timer.Reset(k.watch.Next(checkPeriod))
}

func (k *keepAlive) stop() {
	k.timer.Stop()
	k.last.forget()
}

func (k *keepAlive) check() {
	c := k.conn
	if c.quic.Context().Err() != nil {
		return
	}
	received := c.quic.ConnectionStats().PacketsReceived
	silence, gone := k.watch.Check(received != k.received)
	k.received = received
	if gone {
		c.giveUp(fmt.Errorf("nothing was heard for %v (the peer has stopped, or the network no longer carries UDP to it)", silence.Round(time.Second)))
		return
	}
	wait := checkPeriod
	if silence > 0 {
		unanswered := silence >= 2*checkPeriod
		// If only our packets were lost, the peer is still waiting for one.
		if unanswered || k.recovering {
			k.last.repeat()
		}
		k.ping()
		if k.recovering = unanswered; unanswered {
			wait = retryPeriod
		}
	}
	k.timer.Reset(k.watch.Next(wait))
}

// ping sends an empty QUIC datagram, which the peer acknowledges and discards. With
// the congestion window full, it does not leave: only a repeated packet does then.
func (k *keepAlive) ping() {
	if !k.pinging.Swap(true) {
		go func() {
			defer k.pinging.Store(false)
			_ = k.conn.quic.SendDatagram(nil) // a peer that takes none still gets quic-go's pings
		}()
	}
}
