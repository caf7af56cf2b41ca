package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An Option configures [Join] or [Follow].
type Option struct{ apply func(*feed) }

// OnError runs f as a fiber on the node's loop for each problem that the source
// reports, in place of a warning in the node's log.
func OnError(f func(error)) Option { return Option{func(to *feed) { to.report = f }} }

// A feed brings a source's lists to the node's loop, to which its fields belong.
type feed struct {
	ctx  context.Context // ends at stop
	stop context.CancelFunc

	report  func(error)
	problem error // the latest
	first   *loop.Future[struct{}]
}

// watcherKey is the context key of the node that watches a source. A context
// carries it through any source that wraps another.
type watcherKey struct{}

// startFeed calls apply with each list, sorted and without repeats. It runs on the node's loop.
func startFeed(node *rpc.Node, source Source, options []Option, apply func([]string)) *feed {
	f := &feed{report: func(err error) { node.Logger().Warn("rpcgen: the list of addresses stays as it was", "error", err) }}
	for _, option := range options {
		option.apply(f)
	}
	var settle func(struct{}, error)
	f.first, settle = loop.NewFuture[struct{}]()
	f.ctx, f.stop = context.WithCancel(context.WithValue(context.Background(), watcherKey{}, (*engine.Node)(node)))

	update := func(addrs []string, err error) {
		addrs = slices.Compact(slices.Sorted(slices.Values(addrs)))
		node.Go(func(context.Context) {
			switch {
			case f.ctx.Err() != nil:
			case err != nil:
				f.problem = err
				f.report(err)
			default:
				apply(addrs)
				settle(struct{}{}, nil)
			}
		})
	}
	// If a handler calls Join or Follow, node.Go would keep its context alive. Spawn does not.
	sched.Spawn(func() {
		_ = awaitEnd(f.ctx)
		f.stop()
	})
	sched.Spawn(func() {
		err := source.Watch(f.ctx, update)
		loop.Yield() // to the updates that are still queued
		if !f.first.Ready() {
			settle(struct{}{}, cmp.Or(err, f.problem, errors.New("the source gave no list")))
		} else if err != nil {
			update(nil, err)
		}
	})
	return f
}

func (f *feed) awaitList(ctx context.Context) error {
	_, err := f.first.Await(ctx)
	if err != nil && !f.first.Ready() {
		return interrupted(err, "the first list of addresses", f.problem)
	}
	return err
}
