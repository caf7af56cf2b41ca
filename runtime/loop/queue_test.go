package loop

import "testing"

func TestAQueuePassesAFinishedSelectOnlyOnce(t *testing.T) {
	var q queue[int]
	finished := new(selection)
	finished.winner.Store(abandoned)
	q.Join(&waiter[int]{Item: transfer[int]{selection: finished}})
	plain := q.Join(new(waiter[int]))
	if !q.offers(nil) || q.Pop() != plain {
		t.Error("the waiter that can be served is not at the front")
	}
}

func TestAQueueServesOneCaseOfASelect(t *testing.T) {
	var q queue[int]
	s, _ := newSelection([]Case{Default(nil)})
	first := q.Join(&waiter[int]{Item: transfer[int]{selection: s, index: 3}})
	q.Join(&waiter[int]{Item: transfer[int]{selection: s, index: 4}})
	if q.offers(s) || !q.offers(nil) {
		t.Error("a Select's cases must be offered to all but itself")
	}
	plain := q.Join(new(waiter[int]))
	if q.next() != first || q.next() != plain || q.next() != nil {
		t.Error("want the Select's first case, then the plain waiter, and no more")
	}
}
