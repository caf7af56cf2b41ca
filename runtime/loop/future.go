package loop

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Future is a value or an error that arrives later. Any number of fibers and
// goroutines may await it, and all get the same outcome.
type Future[T any] struct{ cell sched.Cell[T] }

// NewFuture returns a future and the function that completes it. That function
// may be called from any goroutine, and only its first call counts.
func NewFuture[T any]() (f *Future[T], complete func(T, error)) {
	f = new(Future[T])
	return f, f.cell.Set
}

// Await waits for the outcome. If it is already there, Await does not give way.
func (f *Future[T]) Await(ctx context.Context) (T, error) {
	if err := f.cell.Wait(ctx, "a future"); err != nil {
		var zero T
		return zero, err
	}
	return f.cell.Outcome()
}

// Ready reports whether Await would return at once.
func (f *Future[T]) Ready() bool { return f.cell.Ready() }
