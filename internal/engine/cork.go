package engine

import (
	"sync/atomic"
	"time"
)

// A cork delays a write while goroutines that have just been given their replies
// have yet to run: most will call again at once, and a packet costs far more than
// a call. Each of them does run, so nothing can leave the cork in.
type cork struct {
	woken atomic.Int32
	since atomic.Int64 // when it went in, on the node's clock; 0 if it is out
}

const (
	maxCorkTime  = 150 * time.Microsecond
	maxCorkBytes = 16 << 10
	clockEvery   = 4 // callers, because the clock costs a tenth of a call
)

func (n *Node) clock() int64 { return int64(time.Since(n.started)) + 1 }

// wakeWriter is called, with the link locked, for the first frame of a write.
func (c *conn) wakeWriter() {
	if c.cork.woken.Load() > 0 {
		c.cork.since.Store(c.node.clock())
		if c.cork.woken.Load() > 0 {
			return
		}
	}
	c.link.raise(&c.wake[0])
}

// resumed is called by each of the woken goroutines.
func (c *conn) resumed() {
	left := c.cork.woken.Add(-1)
	if since := c.cork.since.Load(); since != 0 && (left == 0 || left%clockEvery == 0 && c.node.clock()-since > int64(maxCorkTime)) {
		c.uncork()
	}
}

func (c *conn) uncork() {
	if c.cork.since.Load() != 0 && c.cork.since.Swap(0) != 0 {
		c.wake[0].Raise()
	}
}

// A write is ample with half of the calls in flight, within these bounds.
const minAmple, maxAmple = 24, 160

// pushIfAmple lets the writer run on this processor. Otherwise all the calls in flight
// travel as one lump, and each side idles while the other works on it.
func (c *conn) pushIfAmple() {
	if c.real && c.outFrames >= min((c.calls.length+c.inbound.length)/2, maxAmple) {
		c.ample.Store(true)
		c.uncork()
		c.link.yield = true
	}
}
