package sim

import (
	"iter"
	"runtime"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A thread is a goroutine that runs only when the scheduler says so.
//
// A plumbing thread is a coroutine, which is cheaper to switch to. The application's
// threads are goroutines, so that one which blocks on a channel or in time.Sleep
// leaves the scheduler free.
type thread struct {
	task
	entry     ring.Link[thread]
	body      func()
	goroutine int64
	parked    bool
	reason    string
	ended     bool
	escaped   atomic.Bool // its turn has ended in a wait that the simulator does not see

	resumed chan struct{}

	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
}

// spawn starts body on a new thread of p.
func (p *process) spawn(c class, body func()) *thread {
	t := &thread{body: body}
	t.task = task{proc: p, class: c, label: "turn", thread: t}
	if c != plumbing {
		t.id = p.nextID()
	}
	t.Unpark()
	return t
}

// resume is called by the scheduler. A coroutine has parked or ended when it
// returns, and a goroutine once the bubble has settled.
func (t *thread) resume() {
	if t.resumed == nil && t.next == nil {
		t.proc.world.scheduler.threads.Push(&t.entry, t)
	}
	switch {
	case t.class == plumbing:
		if t.next == nil {
			t.next, t.stop = iter.Pull(t.runPlumbing)
		}
		if _, parked := t.next(); !parked {
			t.entry.Remove()
		}
	case t.resumed == nil:
		t.resumed = make(chan struct{}, 1)
		go t.runApplication()
	default:
		t.resumed <- struct{}{}
	}
}

// unwound is the panic that ends a plumbing thread. Those run no user's code that could recover it.
type unwound struct{}

func (t *thread) runPlumbing(yield func(struct{}) bool) {
	defer sched.Adopt(t)()
	defer func() {
		if cause := recover(); cause != nil && cause != (unwound{}) {
			t.proc.notePanic("the runtime", cause)
		}
	}()
	t.yield = yield
	t.body()
}

func (t *thread) runApplication() {
	defer sched.Adopt(t)()
	returned := false
	defer func() {
		t.report(func() { t.ended = true })
		if !returned {
			t.proc.notePanic("a goroutine", recover())
		}
	}()
	t.goroutine = sched.GoroutineID()
	t.body()
	returned = true
}

// report changes what the scheduler reads between steps. The lock orders that
// after the reads when a stray goroutine, and not the scheduler, has woken the thread.
func (t *thread) report(change func()) {
	t.proc.world.outsiders.noteEscape(t)
	a := &t.proc.world.agenda
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
}

// Park implements sched.Parker.
func (t *thread) Park(reason string) {
	if t.class == plumbing {
		if !t.yield(struct{}{}) {
			panic(unwound{})
		}
		return
	}
	run := &t.proc.world.outcome
	if !run.isOver() {
		t.report(func() { t.parked, t.reason = true, reason })
		<-t.resumed
		t.parked = false
	}
	if run.isOver() {
		runtime.Goexit()
	}
}

// Unpark implements sched.Parker.
func (t *thread) Unpark() {
	w := t.proc.world
	w.outsiders.noteCaller()
	w.agenda.add(&t.task)
}

// Host implements sched.Parker.
func (t *thread) Host() sched.Host { return t.proc }

func (t *thread) giveWay() {
	t.Unpark()
	t.Park("its turn")
}

// currentThread returns the thread that runs the caller, or nil.
func currentThread() *thread {
	t, _ := sched.ThreadOf(sched.CurrentParker()).(*thread)
	return t
}

// callingThread is currentThread, but with the overlay it lends a thread to any goroutine of a node, to park in.
func (w *World) callingThread() *thread {
	t := currentThread()
	if t == nil && HasOverlay() && sched.GoroutineID() != w.scheduler.goroutine {
		t = &thread{resumed: make(chan struct{}, 1)}
		t.task = task{proc: w.current(), label: "turn", thread: t}
		t.id = t.proc.nextID()
	}
	return t
}
