package engine

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// pingPeriod is shorter than transport.KeepAlivePeriod, because TCP takes up to
// a second to send a lost ping again.
const pingPeriod = time.Second

// keepAlive pings the peer, and closes the connection if the peer stays silent.
// It is called with the peer's lock held.
func (c *conn) keepAlive() {
	const checkPeriod = pingPeriod / 2
	watch, pingDue := transport.NewWatch(c.node.config.Timings, checkPeriod), true
	var check func()
	check = func() {
		c.lock.Lock()
		defer c.lock.Unlock()
		switch silence, gone := watch.Check(c.heard.Swap(false)); {
		case c.closed != nil:
		case gone:
			c.closeSoon(status.Errorf(status.Unavailable, "nothing was heard for %v", silence.Round(time.Second)))
		default:
			if pingDue = !pingDue; pingDue {
				c.send(&frame.Frame{Kind: frame.Ping})
			}
			c.stopPing = c.node.host.AfterFunc(watch.Next(checkPeriod), check)
		}
	}
	c.stopPing = c.node.host.AfterFunc(watch.Next(checkPeriod), check)
}
