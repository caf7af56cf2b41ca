package call

import (
	"context"
	"fmt"
	"sync"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/ledger"
	"github.com/rpcgen/rpcgen/internal/sched"
)

type oneWay struct {
	call  engine.Call
	entry ledger.Entry
}

var spareOneWays = sync.Pool{New: func() any { return new(oneWay) }}

// Send queues a one-way call, which from then on ignores ctx's cancellation.
func Send(ctx context.Context, r engine.Request) error {
	return send(ctx, r, nil, engine.StartOptions{Blocks: sched.CurrentLoop() == nil})
}

// SendShared is Send for one of a group's calls that share a body. It never waits.
func SendShared(ctx context.Context, r engine.Request, sharers int, group *ledger.Account) error {
	return send(ctx, r, group, engine.StartOptions{Sharers: int32(sharers)})
}

func send(ctx context.Context, r engine.Request, group *ledger.Account, options engine.StartOptions) error {
	o, _ := spareOneWays.Get().(*oneWay)
	o.entry = r.Route.Node().OneWays().NewEntry(r.Route.OneWays(), group)
	options.Watcher, options.Entry = engine.NobodyWatches, &o.entry
	if _, rejection := r.Start(ctx, &o.call, o, options); rejection != nil {
		return rejection
	}
	return nil
}

func (o *oneWay) Receive(c *engine.Call) {
	c.TakeReply().Release()
	switch err := c.Failure(); {
	case err == nil:
		o.entry.Acknowledge()
	case c.Rejected():
		o.entry.Void()
	default:
		c.Node().ReportUndelivered(c.From(), c.Method(), err)
		o.entry.Fail(fmt.Errorf("%s to %s: %w", c.Method().FullName(), c.From().Addr, err), err.Unstarted)
	}
	*o = oneWay{}
	spareOneWays.Put(o)
}
