package durable

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// An event wakes the fibers that wait for it. Like all of a member's state, it belongs to the node's loop.
type event struct {
	next     *loop.Future[struct{}]
	complete func(struct{}, error)
}

func (e *event) raise() {
	if e.next != nil {
		e.complete(struct{}{}, nil)
		e.next = nil
	}
}

// wait returns at the next raise, or after d.
func (e *event) wait(ctx context.Context, d time.Duration) error {
	if e.next == nil {
		e.next, e.complete = loop.NewFuture[struct{}]()
	}
	return loop.Select(ctx, loop.OnReady(e.next, func(struct{}, error) {}), loop.Timeout(d, func() {}))
}
