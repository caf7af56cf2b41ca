package sched

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// maxThreadLocks is how many nested runtime.LockOSThread calls giveWay undoes.
const maxThreadLocks = 4

// A fiber is a coroutine that runs task after task until one of them parks.
// A task that never waits therefore costs no switch at all.
type fiber struct {
	loop     *Loop
	entry    ring.Link[fiber]
	goid     atomic.Int64
	next     func() (struct{}, bool)
	stop     func()
	yield    func(struct{}) bool
	awaiting *Signal // nil unless a context or the loop's closing ends the wait
	nested   bool    // another fiber resumed it, and not the driver
	exiting  bool
	brief    bool // the watch ends with the wait
	watched  <-chan struct{}
	unwatch  func() bool
	previous <-chan struct{} // the last that it watched
	labels   context.Context // for the profiler
	lifetime Lifetime        // that its task works within

	// The fiber changes these under its loop's fibersMu.
	Traits
	reason string        // of its task's last wait
	since  time.Duration // the loop's age at its task's first wait
}

func newFiber(l *Loop) *fiber {
	f := &fiber{loop: l}
	f.next, f.stop = iter.Pull(f.main)
	f.enlist()
	return f
}

func (f *fiber) main(yield func(struct{}) bool) {
	defer Adopt(f)()
	defer unlockThread()
	defer f.exit()
	f.yield = yield
	f.goid.Store(GoroutineID())
	l := f.loop
	f.labels = l.labels
	pprof.SetGoroutineLabels(l.labels)
	for {
		for f.runTasks() {
		}
		if len(l.spare) >= maxSpareFibers {
			f.delist()
			return
		}
		l.spare = append(l.spare, f)
		unlockThread()
		if !f.yield(struct{}{}) {
			return
		}
	}
}

// runTasks runs new tasks until the next turn is not one. It reports whether a
// panic cut it short.
func (f *fiber) runTasks() (again bool) {
	l := f.loop
	defer func() {
		f.finishTask()
		if cause := recover(); cause != nil {
			ReportPanic(l.host, "a fiber", cause)
			l.log.Error("rpcgen: a fiber panicked", "panic", cause, "stack", string(debug.Stack()))
			again = !l.simulated
		}
	}()
	for {
		task := l.peek()
		switch t := task.(type) {
		case nil, *fiber:
			return false
		case *job:
			f.become(t.Traits)
		case Performer: // it calls Perform
		default:
			f.become(Traits{})
		}
		l.advance()
		task.Run()
		if l.simulated {
			return false
		}
		f.finishTask()
	}
}

func (f *fiber) finishTask() {
	if f.lifetime != nil {
		f.lifetime = nil
	}
	if f.reason != "" {
		f.note("")
	}
	if f.previous != nil {
		f.stopWatching()
		f.previous = nil
	}
}

// watch makes the end of ctx interrupt the fiber's wait. If the last wait had the same
// context, the next probably will too, so the watch stays until the task ends. Otherwise
// it ends with the wait, because cancelling a watched context costs a goroutine and a turn.
func (f *fiber) watch(ctx context.Context) {
	f.stopWatching()
	f.watched = ctx.Done()
	f.brief, f.previous = f.watched != f.previous, f.watched
	f.unwatch = f.loop.host.OnDone(ctx, func() { f.loop.Post(urgent(f.interrupt)) })
}

func (f *fiber) stopWatching() {
	if f.watched != nil {
		f.unwatch()
		f.watched, f.unwatch, f.brief = nil, nil, false
	}
}

// interrupt runs on the fiber's loop.
func (f *fiber) interrupt() {
	if f.awaiting != nil {
		f.awaiting.interrupt()
	}
}

// giveWay returns at the fiber's next turn. If a parked fiber is next, it resumes
// that one itself. Going through the driver would take two switches in place of one.
func (f *fiber) giveWay() {
	unlockThread()
	for l := f.loop; !l.simulated && !f.nested; {
		next, parked := l.peek().(*fiber)
		if !parked || next.exiting {
			break
		}
		l.advance()
		if l.hand(next); next == f {
			return
		}
		next.nested = true
		next.resume()
		next.nested = false
	}
	if !f.yield(struct{}{}) {
		runtime.Goexit() // a simulator has abandoned the loop; no recover can stop this
	}
}

// exit makes the driver resume a fiber that is ending. Go repeats a runtime.Goexit in
// whoever resumed the coroutine, and that must not be another fiber.
func (f *fiber) exit() {
	if f.nested {
		f.exiting = true
		f.Unpark()
		f.giveWay()
	}
}

// unlockThread precedes every switch: the Go runtime kills the process if a
// coroutine switches while locked to its thread.
func unlockThread() {
	for range maxThreadLocks {
		runtime.UnlockOSThread()
	}
}

func (f *fiber) resume() { f.next() }

func (f *fiber) end() {
	f.delist()
	f.stop()
}

// Run makes a fiber a Task, so that one queue orders starts and resumptions.
// The driver resumes it instead.
func (f *fiber) Run() {}

func (f *fiber) Park(reason string) {
	if f.reason != reason {
		f.note(reason)
	}
	f.giveWay()
}

func (f *fiber) Unpark()    { f.loop.Post(f) }
func (f *fiber) Host() Host { return f.loop.host }

// ErrGoexit reports a function that ended its goroutine instead of returning.
var ErrGoexit = errors.New("the function called runtime.Goexit")

// A Panic is a recovered panic, with the stack that raised it.
type Panic struct {
	Value any
	Stack string
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v\n\n%s", p.Value, p.Stack) }

// Guard runs f and then calls finish, however f ends: with nil if it returned,
// a *Panic, or ErrGoexit (after which the goroutine still exits).
func Guard(f func(), finish func(abnormal error)) {
	abnormal := ErrGoexit
	defer func() {
		if cause := recover(); cause != nil {
			abnormal = &Panic{cause, string(debug.Stack())}
		}
		finish(abnormal)
	}()
	f()
	abnormal = nil
}
