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

// raised is the case of the next raise.
func (e *event) raised() loop.Case {
	if e.next == nil {
		e.next, e.complete = loop.NewFuture[struct{}]()
	}
	return loop.OnReady(e.next, nil)
}

// wait returns at the next raise, or after d.
func (e *event) wait(ctx context.Context, d time.Duration) error {
	return loop.Select(ctx, e.raised(), loop.Timeout(d, nil))
}
