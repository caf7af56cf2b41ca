package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Courier is a connection to a server of another protocol. It takes whole calls, in place of frames.
type Courier interface {
	// Carry makes the call, and returns soon after ctx ends. Many run at once.
	// Its error must say truly whether the call is unstarted.
	Carry(ctx context.Context, e *Errand) error
	Protocol() string
	// Close ends the calls that are running.
	Close()
}

// CourierConn returns what Config.DialScheme should, for a courier. Local describes its
// server, and must have a Usable that ends by the time that the courier is closed.
func CourierConn(c Courier, local Local) transport.Conn {
	return &courierConn{Courier: c, noWire: noWire{local: local}, next: make(chan *Errand)}
}

type courierConn struct {
	Courier
	noWire
	errands mux.Table[Errand] // of the conn's calls; guarded by the peer's lock
	next    chan *Errand      // to a goroutine that is idle
	idle    atomic.Int32
}

func (c *courierConn) Close(string)           { c.Courier.Close() }
func (*courierConn) RoundTrip() time.Duration { return 0 }

// Each errand is a goroutine, so a method has a window of this many. A request takes one
// more place for each errandBytes. A stream takes none, since it has a goroutine anyway.
const maxErrands, errandBytes = 4096, 16 << 10

// maxIdle is how many goroutines a connection keeps between errands.
const maxIdle = 64

// assumeHello stands in for the greeting. The server applies its own limits.
func (c *conn) assumeHello() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.theirs = frame.Greeting{Incarnation: c.local.Incarnation, MaxMessage: c.node.limits.Message, MaxMetadata: c.node.limits.Metadata, Budget: mux.NoBudget}
}

// sizeErrandWindow gives a method its window, which is shut while the method is paused.
func (c *conn) sizeErrandWindow(out *outMethod) {
	w := c.window(out.number)
	if out.ordered, out.bulk, w.size = w, w, maxErrands; out.paused {
		w.size = 0
	}
	c.releaseWaiting(w)
}

// handOver is commit for a courier.
func (c *conn) handOver(call *Call, w *window) {
	e := &Errand{Method: call.method, Metadata: call.metadata, conn: c, call: call, ctx: call.ctx, body: call.body, window: w}
	if call.stream != nil {
		e.joinStream(call.stream)
	} else {
		e.places = 1 + e.body.Size()/errandBytes
		w.used += e.places
	}
	// A caller who is about to wait for the outcome runs the errand itself, which saves two switches of goroutines.
	if call.state == callNew && call.watcher == CallerWatches {
		call.errand = e
	} else {
		if e.ctx = context.WithoutCancel(e.ctx); call.deadline.IsZero() {
			e.ctx, e.cancel = context.WithCancel(e.ctx)
		} else {
			e.ctx, e.cancel = context.WithDeadline(e.ctx, call.deadline)
		}
		select {
		case c.courier.next <- e:
		default:
			c.node.host.Go(sched.Plumbing, func() { c.courier.work(e) })
		}
	}
	call.conn, call.id, call.state, call.body = c, c.nextID, callSent, nil
	c.nextID += 2
	c.calls.Add(call.id, call)
	c.courier.errands.Add(call.id, e)
}

// work runs e, and then waits for more, because a courier's deep stack is costly to grow.
func (c *courierConn) work(e *Errand) {
	for e != nil {
		e.run()
		if e = nil; c.idle.Add(1) <= maxIdle {
			select {
			case e = <-c.next:
			case <-c.local.Usable.Done():
			}
		}
		c.idle.Add(-1)
	}
}

// recall cuts an errand off from its call, which is being settled.
func (c *courierConn) recall(id uint64) {
	e := c.errands.Get(id)
	c.errands.Remove(id)
	if e.call = nil; e.cancel != nil {
		e.cancel()
	}
}

// dismissCourier sends new calls to a new connection. Running calls finish on this one.
func (c *conn) dismissCourier() {
	c.retire(status.Refusal(status.Unavailable, "the connection to %s is closing", c.caller.addr), false)
	c.allowRedial()
}

func (c *conn) closeIdleCourier() {
	if c.refusal != nil && c.calls.Len() == 0 {
		c.closeSoon(status.Errorf(status.Unavailable, "it was drained"))
	}
}
