package sched

import (
	"iter"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// A WaitQueue holds waiters, oldest first. Its owner guards it with a mutex.
//
// Whoever takes a waiter off the queue gives it what it waits for, and wakes it
// before unlocking. So a waiter whose wait has failed can learn from Leave, under
// the same mutex, whether it was served first.
type WaitQueue[T any] struct{ waiters ring.List[Waiter[T]] }

// A Waiter is one wait in a WaitQueue. Item is what passes between it and whoever wakes it.
type Waiter[T any] struct {
	Item   T
	Signal Signal
	entry  ring.Link[Waiter[T]]
}

// Join adds w at the back, and returns it.
func (q *WaitQueue[T]) Join(w *Waiter[T]) *Waiter[T] {
	q.waiters.Push(&w.entry, w)
	return w
}

// Pop removes and returns the oldest waiter, or nil. It does not wake it.
func (q *WaitQueue[T]) Pop() *Waiter[T] { return q.waiters.Pop() }

// All yields the waiters, oldest first. The loop may remove the one that it holds.
func (q *WaitQueue[T]) All() iter.Seq[*Waiter[T]] { return q.waiters.All() }

// WakeOne wakes the oldest waiter, and reports whether there was one.
func (q *WaitQueue[T]) WakeOne() bool {
	w := q.Pop()
	if w != nil {
		w.Signal.Raise()
	}
	return w != nil
}

// WakeAll wakes every waiter, oldest first.
func (q *WaitQueue[T]) WakeAll() {
	for q.WakeOne() {
	}
}

// Remove takes w off its queue, if it is on one.
func (w *Waiter[T]) Remove() { w.entry.Remove() }

// Leave is called after w's wait has failed. It returns that failure, or nil if w
// was served in the meantime.
func (w *Waiter[T]) Leave(failure error) error {
	if w.entry.Linked() {
		w.Remove()
		return failure
	}
	w.Signal.take() // lowers it for w's next use
	return nil
}
