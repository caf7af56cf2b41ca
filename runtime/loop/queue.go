package loop

import "github.com/rpcgen/rpcgen/internal/sched"

// A queue holds the senders or the receivers that wait on a channel.
type queue[T any] struct{ sched.WaitQueue[transfer[T]] }

type waiter[T any] = sched.Waiter[transfer[T]]

// A transfer is a send or a receive that waits.
type transfer[T any] struct {
	value  T
	closed bool // its channel closed instead of serving it

	// These are set if it is a case of a Select.
	index     int32
	selection *selection
}

// next removes the oldest waiter that can still be served. The caller must wake it.
func (q *queue[T]) next() *waiter[T] {
	for {
		w := q.Pop()
		if w == nil || w.Item.selection == nil || w.Item.selection.decide(w.Item.index) {
			return w
		}
	}
}

// offers reports whether next may find a waiter that is not a case of except.
// It drops those whose Select is over, so that no call passes them again.
func (q *queue[T]) offers(except *selection) bool {
	for w := range q.All() {
		if s := w.Item.selection; s != nil && !s.open() {
			w.Remove()
		} else if s == nil || s != except {
			return true
		}
	}
	return false
}

func wake[T any](w *waiter[T]) {
	if s := w.Item.selection; s != nil {
		s.signal.Raise()
	} else {
		w.Signal.Raise()
	}
}
