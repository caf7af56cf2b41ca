package loop

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A queue is a line of waiters, oldest first, under its owner's mutex.
//
// Whoever takes a waiter off the line hands it its item, permit or signal and
// wakes it before unlocking. So a waiter whose wait has failed learns from
// leave, under the same mutex, whether it was served first, and then succeeds.
type queue[T any] struct{ waiters ring.List[waiter[T]] }

type waiter[T any] struct {
	item   T
	link   ring.Link[waiter[T]]
	signal sched.Signal
	closed bool // its channel closed instead of serving it

	// These are set if it stands for a case of a Select.
	selection *selection
	index     int32
}

// A turn is a waiter that carries no item.
type turn = waiter[struct{}]

func (q *queue[T]) join(w *waiter[T]) *waiter[T] {
	q.waiters.Push(&w.link, w)
	return w
}

// next removes the oldest waiter that can still be served. The caller must wake it.
func (q *queue[T]) next() *waiter[T] {
	for {
		w := q.waiters.Pop()
		if w == nil || w.selection == nil || w.selection.decide(w.index) {
			return w
		}
	}
}

// offers reports whether next may find a waiter that is not a case of except.
// It drops those whose Select is over, so that no call passes them again.
func (q *queue[T]) offers(except *selection) bool {
	for w := range q.waiters.All() {
		if s := w.selection; s != nil && !s.open() {
			w.link.Remove()
		} else if s == nil || s != except {
			return true
		}
	}
	return false
}

func (q *queue[T]) wakeOne() bool {
	w := q.next()
	if w != nil {
		w.wake()
	}
	return w != nil
}

func (q *queue[T]) wakeAll() {
	for q.wakeOne() {
	}
}

func (w *waiter[T]) wake() {
	if w.selection != nil {
		w.selection.signal.Raise()
	} else {
		w.signal.Raise()
	}
}

// leave follows a wait that failed. It returns nil if w was served all the same.
func (w *waiter[T]) leave(failure error) error {
	if w.link.Linked() {
		w.link.Remove()
		return failure
	}
	w.signal.Block("") // it is raised: this only lowers it, for w's next use
	return nil
}

// refuse fails as a wait does whose ctx has ended: with ErrClosed on a closed
// loop, and after giving way, so that a fiber which retries cannot hold its loop.
//
//go:noinline
func refuse(ctx context.Context) error {
	var never sched.Signal
	return never.Wait(ctx, "an ended context")
}
