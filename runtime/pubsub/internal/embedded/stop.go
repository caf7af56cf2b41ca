package embedded

import (
	"context"
	"log/slog"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// reportTime bounds the wait for a loop that an interceptor may have stalled.
const reportTime = 100 * time.Millisecond

// A stopReport logs the kept events that end with a dispatcher.
type stopReport struct {
	dispatcher *Dispatcher
	log        *slog.Logger
	reported   int
}

func reportAtStop(node *rpc.Node, d *Dispatcher) {
	r := &stopReport{dispatcher: d, log: node.Logger()}
	(*engine.Node)(node).AddShutdownHook(r)
	opaque.Open(d.loop).GoDetached(func(ctx context.Context) {
		_ = new(sched.Signal).Wait(ctx, "the end of a pubsub dispatcher")
		r.write()
	})
}

func (*stopReport) BeforeDrain(context.Context) {}

// AfterHandlers reports early, since a Shutdown that runs out of time does not wait for the loops to close.
func (r *stopReport) AfterHandlers(context.Context) error {
	ctx, cancel := sched.WithTimeout(context.Background(), sched.CurrentHost(), reportTime)
	defer cancel()
	// If this fails, the end of the loop reports.
	_ = r.dispatcher.loop.Do(ctx, func(context.Context) error {
		r.write()
		return nil
	})
	return nil
}

// write counts an event once for each subscription that has it.
func (r *stopReport) write() {
	var dropped, subscriptions int
	for s := range r.dispatcher.subscriptions.All() {
		if n := s.unacknowledged(); n > 0 {
			dropped, subscriptions = dropped+n, subscriptions+1
		}
	}
	if dropped > r.reported {
		r.reported = dropped
		r.log.Warn("rpcgen: a pubsub dispatcher has stopped with unacknowledged events", "events", dropped, "subscriptions", subscriptions)
	}
}
