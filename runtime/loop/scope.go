package loop

import (
	"context"
	"errors"
	"sync"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Scope starts fibers, cancels them all when one fails, and waits for them.
// Its methods may be called from any goroutine.
type Scope struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	lifetime sched.Lifetime // of the handler whose context ctx derives from, if any
	executor executor
	running  WaitGroup

	mu       sync.Mutex
	err      error
	canceled bool // by Cancel
	panicked bool
}

// NewScope returns a scope whose fibers run on the caller's loop, with a context
// derived from ctx. Made off the loops, it starts goroutines instead.
// Call [Scope.Wait] or [Scope.Close] on every path.
func NewScope(ctx context.Context) *Scope {
	s := &Scope{lifetime: sched.LifetimeOf(ctx), executor: currentExecutor()}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

// Go starts f, without giving way. If f returns an error, panics or calls
// [runtime.Goexit], the scope's context ends with that as its cause.
// In a scope that has already ended f still runs, with the ended context.
func (s *Scope) Go(f func(ctx context.Context) error) {
	s.running.Add(1)
	var err error
	run := s.executor.guard(func() { err = f(s.ctx) }, func(abnormal error) { s.finish(err, abnormal) })
	s.executor.start(sched.Inherited(), sched.Extend(s.lifetime, run))
}

func (s *Scope) finish(err, abnormal error) {
	defer s.running.Done()
	if abnormal != nil {
		err = abnormal
	}
	if err == nil {
		return
	}
	s.mu.Lock()
	switch {
	case abnormal != nil && !s.panicked:
		s.err, s.panicked = errors.Join(s.err, err), true
	case s.err == nil && (!s.canceled || !errors.Is(err, context.Canceled)):
		s.err = err
	}
	s.mu.Unlock()
	s.cancel(err)
}

// Cancel ends the scope's context. A fiber that then returns [context.Canceled] has not failed.
func (s *Scope) Cancel() {
	s.mu.Lock()
	s.canceled = true
	s.mu.Unlock()
	s.cancel(nil)
}

// Wait waits for all the scope's fibers, ends its context, and returns the first
// failure. The first panic is always part of that error, with its stack.
//
// No fiber outlives Wait, even if the loop closes: to cut it short, end the
// scope's context. One of the scope's own fibers must therefore not call it.
func (s *Scope) Wait() error {
	if w := s.running.join(); w != nil {
		w.Signal.Block("a scope's fibers")
	}
	s.cancel(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// Close is Cancel and then Wait. Defer it, so that an early return leaves no fiber behind.
func (s *Scope) Close() error {
	s.Cancel()
	return s.Wait()
}

// An executor starts functions: on a loop or, if that is nil, as goroutines.
type executor struct {
	host sched.Host
	loop *sched.Loop
}

func currentExecutor() executor { return executor{sched.CurrentHost(), sched.CurrentLoop()} }

// guard returns a function that runs f, and then finish as sched.Guard does.
func (x executor) guard(f func(), finish func(abnormal error)) func() {
	return func() {
		sched.Guard(f, func(abnormal error) {
			if finish(abnormal); abnormal != nil {
				sched.ReportPanic(x.host, "a fiber", abnormal)
			}
		})
	}
}

func (x executor) start(traits sched.Traits, run func()) {
	if x.loop != nil {
		x.loop.GoWith(traits, nil, func(context.Context) { run() })
	} else {
		x.host.Go(sched.Application, run)
	}
}
