package loop

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// An Awaitable is an outcome that arrives once: a *[Future], a *[Var], or the
// *rpc.Future of a call.
type Awaitable[T any] interface {
	Await(ctx context.Context) (T, error)
	Ready() bool
	opaque.Holder[sched.Event]
}

func eventOf[T any](f Awaitable[T]) sched.Event {
	if v, ok := f.(interface{ event() sched.Event }); ok {
		return v.event()
	}
	return opaque.Open(f)
}

// A Future is a value or an error that arrives later. Any number of fibers and
// goroutines may await it, and all get the same outcome.
type Future[T any] struct {
	box[sched.Event]
	cell sched.Cell[T]
}

// NewFuture returns a future and the function that completes it. That function
// may be called from any goroutine, and only its first call counts.
func NewFuture[T any]() (f *Future[T], complete func(T, error)) {
	f = new(Future[T])
	f.box = opaque.Of[sched.Event](&f.cell)
	return f, f.cell.Set
}

// Await waits for the outcome. If it is already there, Await does not give way.
func (f *Future[T]) Await(ctx context.Context) (T, error) { return await(ctx, &f.cell, "a future") }

func await[T any](ctx context.Context, cell *sched.Cell[T], reason string) (zero T, err error) {
	if err := cell.Wait(ctx, reason); err != nil {
		return zero, err
	}
	return cell.Outcome()
}

// Ready reports whether Await would return at once.
func (f *Future[T]) Ready() bool { return f.cell.Ready() }
