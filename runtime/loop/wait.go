package loop

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// Park turns a callback API into a blocking call. It calls start, then waits
// for resume and returns resume's arguments.
//
// Resume may be called from any goroutine, even before start returns. Only its
// first call counts, and one that comes after Park has given up does nothing.
func Park[T any](ctx context.Context, start func(resume func(T, error))) (T, error) {
	f, resume := NewFuture[T]()
	start(resume)
	return f.Await(ctx)
}

// Sleep waits until d has passed.
func Sleep(ctx context.Context, d time.Duration) error { return sched.Sleep(ctx, d) }

// Yield lets the loop's other ready fibers run. A long computation calls it now and then.
func Yield() { sched.Yield() }

// Blocking runs f off the loop while the calling fiber waits, and returns its
// error. It always waits for f, so f may use the caller's local variables; to
// end it early, give it a context to watch. It must not touch the loop's state.
//
// A panic or [runtime.Goexit] in f is repeated in the caller.
func Blocking(f func() error) (err error) {
	if sched.CurrentLoop() == nil {
		return f()
	}
	var (
		ended    sched.Signal
		abnormal error
	)
	sched.CurrentHost().Go(sched.Application, sched.Extend(sched.CurrentLifetime(sched.CurrentParker()), func() {
		sched.Guard(func() { err = f() }, func(how error) {
			abnormal = how
			ended.Raise()
		})
	}))
	ended.Block("a blocking function")
	repeat(abnormal)
	return err
}

// repeat ends the caller the way that sched.Guard saw another goroutine end.
func repeat(abnormal error) {
	if errors.Is(abnormal, sched.ErrGoexit) {
		runtime.Goexit()
	}
	if abnormal != nil {
		panic(abnormal)
	}
}

// refuse fails as a wait does whose ctx has ended: with ErrClosed on a closed
// loop, and after giving way, so that a fiber which retries cannot hold its loop.
//
//go:noinline
func refuse(ctx context.Context) error {
	var never sched.Signal
	return never.Wait(ctx, "an ended context")
}
