package sim

import (
	"container/heap"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/hooks"
)

// A class says who decides when a task runs.
type class uint8

const (
	// chosen tasks are ordered by the seed, or by the explorer.
	chosen class = iota
	// plumbing runs at once, because its order makes no difference to an application.
	plumbing
	// urgent tasks, which are the test's own script, run next.
	urgent
)

// A task is something for the scheduler to do: resume a thread, or call fire.
type task struct {
	proc   *process
	class  class
	id     uint64 // the same in every run that has come to the same state
	label  string
	thread *thread
	fire   func()
	// With the overlay, a task can also be the next turn of any goroutine.
	goroutine hooks.Goroutine
	stopped   stop

	// Guarded by the agenda.
	due      time.Duration
	serial   uint64
	position int // in the heap, from 1
	pending  bool
}

// An agenda holds the tasks that are yet to run. Its lock is the innermost,
// and is there for goroutines that the simulator did not start.
type agenda struct {
	mu       sync.Mutex
	queues   [3][]*task // by class
	heads    [3]int
	timers   timerHeap
	serial   uint64
	ended    []*watcher // of contexts that have ended, in no order
	sleeping bool
	// The alarm is never set to a time that has come: in a bubble, that can crash Go 1.26's race detector.
	alarm *time.Timer
	woken chan struct{}

	// These let the scheduler skip the lock when there is nothing to take.
	queued   [3]atomic.Bool
	anyEnded atomic.Bool

	diskWaits diskWaits
}

// add makes t ready to run.
func (a *agenda) add(t *task) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t.pending = true
	a.enqueue(t)
	a.wake()
}

func (a *agenda) enqueue(t *task) {
	a.queues[t.class] = append(a.queues[t.class], t)
	if queued := &a.queued[t.class]; !queued.Load() {
		queued.Store(true)
	}
}

// addAt makes t ready when the run has lasted for due.
func (a *agenda) addAt(t *task, due time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.serial++
	t.pending, t.due, t.serial = true, due, a.serial
	heap.Push(&a.timers, t)
	a.wake()
}

// cancel reports whether it kept t from running. A nil t is allowed.
func (a *agenda) cancel(t *task) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.withdraw(t)
}

// hasten makes t ready now, if it waits for a time.
func (a *agenda) hasten(t *task) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if t.position > 0 {
		heap.Remove(&a.timers, t.position-1)
		a.enqueue(t)
	}
}

func (a *agenda) withdraw(t *task) bool {
	if t == nil {
		return false
	}
	if t.position > 0 {
		heap.Remove(&a.timers, t.position-1)
	}
	was := t.pending
	t.pending = false
	return was
}

func (a *agenda) wake() {
	if a.sleeping {
		a.sleeping = false
		select {
		case a.woken <- struct{}{}:
		default:
		}
	}
}

// takeFirst returns the oldest task of a class that can run, or nil.
func (a *agenda) takeFirst(c class) *task {
	if !a.queued[c].Load() {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.heads[c] < len(a.queues[c]) {
		t := a.queues[c][a.heads[c]]
		if a.heads[c]++; t.mayRun() {
			t.pending = false
			return t
		}
	}
	a.queues[c], a.heads[c] = a.queues[c][:0], 0
	a.queued[c].Store(false)
	return nil
}

// takeAny returns one of the chosen tasks that can run, or nil.
func (a *agenda) takeAny(random *rng) *task {
	a.mu.Lock()
	defer a.mu.Unlock()
	for ready := &a.queues[chosen]; len(*ready) > 0; {
		at, last := 0, len(*ready)-1
		if last > 0 {
			at = random.below(last + 1)
		}
		t := (*ready)[at]
		(*ready)[at] = (*ready)[last]
		if *ready = (*ready)[:last]; t.mayRun() {
			t.pending = false
			return t
		}
	}
	return nil
}

// takeTurn returns a random turn of one of the goroutines of p, or nil.
func (a *agenda) takeTurn(p *process) *task {
	var turns []*task
	for _, t := range a.choices() {
		if t.proc == p && (t.thread != nil || t.goroutine != nil) {
			turns = append(turns, t)
		}
	}
	if len(turns) == 0 {
		return nil
	}
	t := turns[p.turns.below(len(turns))]
	a.take(t)
	return t
}

// nextArrival looks for what comes before limit. It reports whether p gets a packet or one of the
// simulator's timers, with the time of the first, and whether another process gets a packet.
func (a *agenda) nextArrival(p *process, limit time.Duration) (due time.Duration, own, others bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	due = limit
	for _, t := range a.timers {
		switch {
		case t.due >= due:
		case t.proc != p:
			others = others || t.label == "delivery"
		case t.label == "delivery" || t.label == "timer":
			due, own = t.due, true
		}
	}
	return due, own, others
}

// choices returns the chosen tasks that can run. The slice is the agenda's own.
func (a *agenda) choices() []*task {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queues[chosen] = slices.DeleteFunc(a.queues[chosen], func(t *task) bool { return !t.mayRun() })
	return a.queues[chosen]
}

// take claims one of the choices.
func (a *agenda) take(t *task) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.queues[chosen] = slices.DeleteFunc(a.queues[chosen], func(other *task) bool { return other == t })
	t.pending = false
}

// release makes ready the timers that are due at now.
func (a *agenda) release(now time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.timers) > 0 && a.timers[0].due <= now {
		a.enqueue(heap.Pop(&a.timers).(*task))
	}
}

// nextTimer returns when the next timer of a living process is due.
func (a *agenda) nextTimer() (due time.Duration, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.timers) > 0 {
		if t := a.timers[0]; !t.proc.dead.Load() {
			return t.due, true
		}
		heap.Pop(&a.timers)
	}
	return 0, false
}

// idle reports whether the scheduler has nothing to do, given how many choices it means to leave waiting.
func (a *agenda) idle(left int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sleeping = len(a.ended)+len(a.queues[plumbing])+len(a.queues[urgent])+len(a.queues[chosen]) <= left
	return a.sleeping
}

// sleep waits for d, or until work has come since idle.
func (a *agenda) sleep(d time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.woken) > 0 {
		<-a.woken // it came too soon for this sleep, or too late for the last
	}
	if a.sleeping && d > 0 {
		a.alarm.Reset(d)
		a.mu.Unlock()
		select {
		case <-a.alarm.C:
		case <-a.woken:
			a.alarm.Stop()
		}
		a.mu.Lock()
	}
	a.sleeping = false
}

// A timerHeap breaks ties by age, where the bubble's own timers break them at random.
type timerHeap []*task

func (h timerHeap) Len() int { return len(h) }

func (h timerHeap) Less(i, j int) bool {
	return h[i].due < h[j].due || h[i].due == h[j].due && h[i].serial < h[j].serial
}

func (h timerHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i+1, j+1
}

func (h *timerHeap) Push(x any) {
	t := x.(*task)
	*h = append(*h, t)
	t.position = len(*h)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	*h, t.position = (*h)[:last], 0
	return t
}
