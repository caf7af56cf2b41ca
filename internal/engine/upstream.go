package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

const (
	// Each upstream call is a goroutine, so a method has a window of this many slots. A request takes
	// one, and one more for each slotBytes. A stream takes none, since it has a goroutine anyway.
	maxSlots, slotBytes = 4096, 16 << 10
	// maxIdleWorkers is how many goroutines a connection keeps between calls.
	maxIdleWorkers = 64
)

// An Upstream is a connection to a server of another protocol. It takes whole calls, in place of frames.
type Upstream interface {
	// Invoke makes the call, and returns soon after ctx ends. Many run at once.
	// Its error must say truly whether the call is unstarted.
	Invoke(ctx context.Context, call *UpstreamCall) error
	Protocol() string
	// Close ends the calls that are running.
	Close()
}

// UpstreamInfo is what the maker of an Upstream knows of its server.
type UpstreamInfo struct {
	Identity string
	// Incarnation tells the server from others.
	Incarnation uint64
	// Usable ends when new calls should take a new connection, and at the latest with Close.
	Usable context.Context
}

// UpstreamConn returns what Config.DialScheme should, for an Upstream.
func (n *Node) UpstreamConn(u Upstream, info UpstreamInfo) transport.Conn {
	c := &upstreamConn{Upstream: u, bridgeConn: bridgeConn{identity: info.Identity}, usable: info.Usable, next: make(chan *UpstreamCall)}
	// The lane holds only a greeting in the server's name. The server applies its own limits.
	g := frame.Greeting{Incarnation: info.Incarnation, MaxMessage: n.limits.Message, MaxMetadata: n.limits.Metadata}
	c.lane.Write((&frame.Frame{Kind: frame.Hello, Payload: g.Encode()}).Append(nil))
	return c
}

type upstreamConn struct {
	Upstream
	bridgeConn
	usable context.Context
	next   chan *UpstreamCall // to an idle worker
	idle   atomic.Int32
}

func (c *upstreamConn) Close(string)           { c.Upstream.Close() }
func (*upstreamConn) RoundTrip() time.Duration { return 0 }

// sizeUpstreamWindow gives a method its window, which is shut while the method is paused.
func (c *conn) sizeUpstreamWindow(out *outMethod) {
	w := c.window(out.number)
	if out.ordered, out.bulk, w.size = w, w, maxSlots; out.paused {
		w.size = 0
	}
	c.releaseWaiting(w)
}

// commitUpstream is the second half of commit.
func (c *conn) commitUpstream(call *Call, w *window) {
	u := &UpstreamCall{Method: call.method, Metadata: call.metadata, Compress: call.compress, conn: c, call: call, ctx: call.ctx, body: call.body, window: w}
	if call.stream != nil {
		u.join(call.stream)
	} else {
		u.slots = 1 + u.body.Size()/slotBytes
		w.used += u.slots
	}
	// A caller who is about to wait for the outcome makes the call itself, which saves two switches of goroutines.
	if call.state == callNew && call.inline {
		call.runsInStart = true
	} else {
		c.startWorker(u, call.deadline)
	}
	call.conn, call.id, call.state, call.body, call.upstream = c, c.nextID, callSent, nil, u
	c.nextID += 2
	c.calls.Add(call.id, call)
}

// startWorker runs u on another goroutine, under a context that only its deadline and detach can end.
func (c *conn) startWorker(u *UpstreamCall, deadline time.Time) {
	if u.ctx = context.WithoutCancel(u.ctx); deadline.IsZero() {
		u.ctx, u.cancel = context.WithCancel(u.ctx)
	} else {
		u.ctx, u.cancel = context.WithDeadline(u.ctx, deadline)
	}
	select {
	case c.upstream.next <- u:
	default:
		c.node.host.Go(sched.Plumbing, func() { c.upstream.work(u) })
	}
}

// work runs u, and then waits for more, because Invoke's deep stack is costly to grow.
func (c *upstreamConn) work(u *UpstreamCall) {
	for u != nil {
		u.run()
		if u = nil; c.idle.Add(1) <= maxIdleWorkers {
			select {
			case u = <-c.next:
			case <-c.usable.Done():
			}
		}
		c.idle.Add(-1)
	}
}

// leaveUpstream sends new calls to a new connection. Running calls finish on this one.
func (c *conn) leaveUpstream() {
	c.retire(status.Refusal(status.Unavailable, "the connection to %s is closing", c.caller.addr), false)
	c.allowRedial()
	c.closeIfDrained()
}

// closeIfDrained ends a connection that takes no more calls, once it has none.
func (c *conn) closeIfDrained() {
	if c.refusal != nil && c.calls.Len() == 0 && c.closed == nil {
		c.closeSoon(status.Errorf(status.Unavailable, "it was drained"))
	}
}
