package embedded

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// reportTime bounds the wait for a loop that an interceptor may have stalled.
const reportTime = 100 * time.Millisecond

// reportAtStop has the dispatcher log the kept events that end with it.
func (d *Dispatcher) reportAtStop(node *rpc.Node) {
	(*engine.Node)(node).AddShutdownHook(d)
	opaque.Open(d.loop).GoDetached(func(ctx context.Context) {
		_ = new(sched.Signal).Wait(ctx, "the end of a pubsub dispatcher")
		d.reportUnacknowledged()
	})
}

// BeforeDrain does nothing.
func (*Dispatcher) BeforeDrain(context.Context) {}

// AfterHandlers reports early, since a Shutdown that runs out of time does not wait for the loops to close.
func (d *Dispatcher) AfterHandlers(context.Context) error {
	ctx, cancel := sched.WithTimeout(context.Background(), sched.CurrentHost(), reportTime)
	defer cancel()
	// If this fails, the end of the loop reports.
	_ = d.loop.Do(ctx, func(context.Context) error {
		d.reportUnacknowledged()
		return nil
	})
	return nil
}

// reportUnacknowledged counts an event once for each subscription that has it.
func (d *Dispatcher) reportUnacknowledged() {
	var dropped, subscriptions int
	for s := range d.subscriptions.All() {
		n := s.unacknowledged()
		if s.workQueue != nil {
			n += s.workQueue.dead.unacknowledged()
		}
		if s.keep && n > 0 {
			dropped, subscriptions = dropped+n, subscriptions+1
		}
	}
	if dropped > d.reported {
		d.reported = dropped
		d.log.Warn("rpcgen: a pubsub dispatcher has stopped with unacknowledged events", "events", dropped, "subscriptions", subscriptions)
	}
}
