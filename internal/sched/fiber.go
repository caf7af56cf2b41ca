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

	"github.com/petermattis/goid"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// maxThreadLocks is how many nested runtime.LockOSThread calls giveWay undoes.
const maxThreadLocks = 4

// A fiber is a coroutine that runs task after task until one of them parks.
// A task that never waits therefore costs no switch at all.
type fiber struct {
	loop     *Loop
	link     ring.Link[fiber]
	goid     atomic.Int64
	next     func() (struct{}, bool)
	stop     func()
	yield    func(struct{}) bool
	awaiting *Signal // nil unless closing the loop ends the wait
	reason   string  // of its last wait
}

func newFiber(l *Loop) *fiber {
	f := &fiber{loop: l}
	f.next, f.stop = iter.Pull(f.main)
	l.fibers.Push(&f.link, f)
	return f
}

func (f *fiber) main(yield func(struct{}) bool) {
	defer Adopt(f)()
	defer unlockThread()
	f.yield = yield
	f.goid.Store(goid.Get())
	l := f.loop
	pprof.SetGoroutineLabels(l.labels)
	for {
		for f.runTasks() {
		}
		if len(l.spare) >= maxSpareFibers {
			f.link.Remove()
			return
		}
		l.spare = append(l.spare, f)
		if !f.giveWay() {
			return
		}
	}
}

// runTasks runs new tasks until the next turn is not one. It reports whether a
// panic cut it short.
func (f *fiber) runTasks() (again bool) {
	l := f.loop
	defer func() {
		if cause := recover(); cause != nil {
			ReportPanic(l.host, "a fiber", cause)
			l.log.Error("rpcgen: a fiber panicked", "panic", cause, "stack", string(debug.Stack()))
			again = !l.simulated
		}
	}()
	for {
		task := l.peek()
		if _, parked := task.(*fiber); parked || task == nil {
			return false
		}
		l.advance()
		task.Run()
		if l.simulated {
			return false
		}
	}
}

func (f *fiber) giveWay() bool {
	unlockThread()
	return f.yield(struct{}{})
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
	f.link.Remove()
	f.stop()
}

// Run makes a fiber a Task, so that one queue orders starts and resumptions.
// The driver resumes it instead.
func (f *fiber) Run() {}

func (f *fiber) Park(reason string) {
	f.reason = reason
	if !f.giveWay() {
		runtime.Goexit() // a simulator has abandoned the loop; no recover can stop this
	}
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

// Go runs f as a fiber, with the loop's context.
func (l *Loop) Go(f func(context.Context)) { l.Post(Func(func() { f(l.ctx) })) }

// Do runs f as a fiber and waits for it. If the wait fails before f starts, f
// never runs; once it has started, Do waits for its end.
func (l *Loop) Do(ctx context.Context, f func(context.Context) error) error {
	var (
		claimed atomic.Bool
		ended   Signal
		result  error
	)
	if l.closed.Load() {
		return ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	l.Post(Func(func() {
		if claimed.Swap(true) {
			return
		}
		Guard(func() { result = f(ctx) }, func(abnormal error) {
			if abnormal != nil {
				result = abnormal
				ReportPanic(l.host, "a fiber", abnormal)
			}
			ended.Raise()
		})
	}))
	if err := ended.Wait(ctx, "a function on a loop"); err != nil {
		if !claimed.Swap(true) {
			return err
		}
		ended.Block("a function on a loop")
	}
	return result
}
