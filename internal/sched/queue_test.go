package sched

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
)

func TestAFibersPostDoesNotOvertakeAnEarlierOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, posted := newTestLoop(t), make(chan struct{})
		var order []int
		task := func(n int) Task { return Func(func() { order = append(order, n) }) }
		l.Post(Func(func() {
			l.Post(task(1))
			<-posted
			l.Post(task(3))
		}))
		synctest.Wait()
		l.PostTimes(task(2), 2)
		close(posted)
		if synctest.Wait(); !slices.Equal(order, []int{1, 2, 2, 3}) {
			t.Errorf("the tasks ran in the order %v", order)
		}
	})
}

func TestABatchKeepsEachLoopsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loops := [2]*Loop{newTestLoop(t), newTestLoop(t)}
		var got, want [2][]int
		var b Batch
		for n := range 5 * len(b.tasks) {
			i := n / (len(b.tasks) + 3) % 2
			b.Add(loops[i], Func(func() { got[i] = append(got[i], n) }))
			want[i] = append(want[i], n)
		}
		b.Post()
		if synctest.Wait(); !slices.Equal(got[0], want[0]) || !slices.Equal(got[1], want[1]) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestPrioritiesComeBeforeAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLoop(t)
		l.UsePriorities()
		var order []int
		l.Post(Func(func() {
			for n, priority := range []int{0, 5, -1, 5, 0} {
				l.GoWith(Traits{Priority: priority}, nil, func(context.Context) { order = append(order, n) })
			}
		}))
		if synctest.Wait(); !slices.Equal(order, []int{1, 3, 0, 4, 2}) {
			t.Errorf("the fibers ran in the order %v", order)
		}
	})
}

func TestAFullQueueHoldsBackItsProducer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, release, room := newTestLoop(t), make(chan struct{}), make(chan error, 1)
		l.Post(Func(func() { <-release }))
		synctest.Wait()
		l.PostTimes(Func(func() {}), maxBacklog)
		go func() { room <- l.AwaitRoom(t.Context()) }()
		if synctest.Wait(); len(room) > 0 {
			t.Error("AwaitRoom did not wait")
		}
		close(release)
		if err := <-room; err != nil {
			t.Error(err)
		}
	})
}
