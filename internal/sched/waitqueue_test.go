package sched

import (
	"context"
	"errors"
	"testing"
)

func TestAWaitQueueWakesTheOldestThatIsLeft(t *testing.T) {
	var q WaitQueue[int]
	a, b, c, d := q.Join(new(Waiter[int])), q.Join(new(Waiter[int])), q.Join(new(Waiter[int])), q.Join(new(Waiter[int]))
	if err := a.Leave(context.Canceled); !errors.Is(err, context.Canceled) {
		t.Errorf("a waiter that was not served left with %v", err)
	}
	if !q.WakeOne() || !b.Signal.take() || c.Signal.take() {
		t.Error("WakeOne must wake the second waiter alone")
	}
	q.WakeAll()
	if a.Signal.take() || !c.Signal.take() || !d.Signal.take() || q.WakeOne() {
		t.Error("WakeAll must wake the last two, and empty the queue")
	}
}

func TestAWaiterThatWasServedDoesNotFail(t *testing.T) {
	var q WaitQueue[int]
	w := q.Join(new(Waiter[int]))
	q.WakeOne()
	if err := w.Leave(context.Canceled); err != nil || w.Signal.take() {
		t.Errorf("got %v; want nil, and the signal lowered", err)
	}
}
