package loop

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
)

var errNoFutures = errors.New("loop: Any of no futures")

// Then returns the future of next, applied to f's value. If f fails, so does the
// result, and next is not called.
//
// Next runs as a fiber of the caller's loop, or as a goroutine off the loops, and
// may wait. A panic in it becomes the result's error.
func Then[T, U any](f Awaitable[T], next func(T) (U, error)) *Future[U] {
	result, complete := NewFuture[U]()
	x, traits := currentExecutor(), sched.Inherited()
	var mapped U
	var err error
	run := sched.Extend(sched.CurrentLifetime(sched.CurrentParker()), x.guard(func() {
		var value T
		if value, err = outcome(f); err == nil {
			mapped, err = next(value)
		}
	}, func(abnormal error) { complete(mapped, cmp.Or(abnormal, err)) }))
	// A failure is passed on by a new fiber too. Otherwise a long chain would overflow the stack.
	eventOf(f).Notify(func() { x.start(traits, run) })
	return result
}

// All returns the future of all the values, in the order of the arguments. It
// fails as soon as one of the futures does, and leaves the others running.
//
// To mix kinds of future, pass a slice of [Awaitable].
func All[F Awaitable[T], T any](futures ...F) *Future[[]T] {
	result, complete := NewFuture[[]T]()
	values := make([]T, len(futures))
	gather(futures, &result.cell, func(i int, value T, err error) {
		if values[i] = value; err != nil {
			complete(nil, err)
		}
	}, func() { complete(values, nil) })
	return result
}

// Any returns the future of the first value to arrive, and leaves the other
// futures running. If they all fail, its error joins theirs. With no futures it fails.
func Any[F Awaitable[T], T any](futures ...F) *Future[T] {
	result, complete := NewFuture[T]()
	errs := make([]error, len(futures))
	gather(futures, &result.cell, func(i int, value T, err error) {
		if errs[i] = err; err == nil {
			complete(value, nil)
		}
	}, func() {
		var zero T
		if len(errs) == 0 {
			complete(zero, errNoFutures)
		} else {
			complete(zero, errors.Join(errs...))
		}
	})
	return result
}

// gather calls each with every outcome as it arrives, and then last. Once enough
// has happened it stops watching, so that a lasting future holds nothing of it.
func gather[F Awaitable[T], T any](futures []F, enough sched.Event, each func(int, T, error), last func()) {
	if len(futures) == 0 {
		last()
		return
	}
	var pending atomic.Int64
	pending.Store(int64(len(futures)))
	stops := make([]func() bool, len(futures))
	for i, f := range futures {
		stops[i] = eventOf(f).Notify(func() {
			value, err := outcome(f)
			if each(i, value, err); pending.Add(-1) == 0 {
				last()
			}
		})
	}
	enough.Notify(func() {
		for _, stop := range stops {
			stop()
		}
	})
}

// outcome reads a ready future and never gives way, as Await does after a failed call.
func outcome[T any](f Awaitable[T]) (zero T, err error) {
	if err := eventOf(f).Err(); err != nil {
		return zero, err
	}
	return f.Await(context.Background())
}
