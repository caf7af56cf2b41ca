package loop

import "testing"

func TestAQueuePassesAFinishedSelectOnlyOnce(t *testing.T) {
	var q queue[int]
	finished := new(selection)
	finished.winner.Store(abandoned)
	q.join(&waiter[int]{selection: finished})
	plain := q.join(new(waiter[int]))
	if !q.offers(nil) || q.waiters.Front() != plain {
		t.Error("the waiter that can be served is not at the front")
	}
}
