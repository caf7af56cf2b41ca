package loop

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// ErrBound is what [Var.Bind] returns if the variable already has a value.
var ErrBound = errors.New("the variable is already bound")

// A Var is a dataflow variable: it is written once, and reading it waits for that.
// Fibers that share only Vars compute the same result in whatever order they run.
// The zero Var is unbound, and must not be copied once used.
type Var[T any] struct {
	box[sched.Event] // empty, since nothing fills a zero Var's: see event

	cell sched.Cell[T]
}

// NewVar returns an unbound variable.
func NewVar[T any]() *Var[T] { return new(Var[T]) }

func (v *Var[T]) event() sched.Event { return &v.cell }

// Bind gives v its value. If it has one already, that stays and Bind returns [ErrBound].
func (v *Var[T]) Bind(value T) error {
	if !v.cell.TrySet(value, nil) {
		return ErrBound
	}
	return nil
}

// Await waits until v is bound, and returns its value.
func (v *Var[T]) Await(ctx context.Context) (T, error) {
	return await(ctx, &v.cell, "a dataflow variable")
}

// Ready reports whether v is bound.
func (v *Var[T]) Ready() bool { return v.cell.Ready() }

// An Observable is a variable whose changes can be waited for. The zero Observable
// holds T's zero value, and must not be copied once used.
type Observable[T any] struct {
	mu       sync.Mutex
	value    T
	version  uint64
	watchers sched.Cond

	// These are set if it is derived. Its value is then the last result, which came from the inputs.
	compute func(*Inputs) T
	inputs  []sighting
}

// NewObservable returns a variable that holds value.
func NewObservable[T any](value T) *Observable[T] { return &Observable[T]{value: value} }

// Get returns the present value.
func (o *Observable[T]) Get() T {
	if o.compute == nil {
		value, _ := o.load()
		return value
	}
	value, _ := o.read()
	return value
}

// Set replaces the value and wakes the watchers. It never waits for them.
// It panics if the variable is from [Derive].
func (o *Observable[T]) Set(value T) {
	if o.compute != nil {
		panic("loop: Set of a derived variable")
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.value = value
	o.version++
	o.watchers.Broadcast()
}

// Watch yields the present value, and then the newest one after each Set, which for a
// derived variable is one of an input. A watcher that falls behind skips values but always
// gets the last; to get every one, use a [Chan]. If a wait fails, its error is the last pair.
func (o *Observable[T]) Watch(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			value, seen := o.read()
			if !yield(value, nil) {
				return
			}
			if err := awaitChange(ctx, seen); err != nil {
				var zero T
				yield(zero, err)
				return
			}
		}
	}
}

// read returns the present value, and the variables whose change would outdate it.
func (o *Observable[T]) read() (T, []sighting) {
	if o.compute == nil {
		value, version := o.load()
		return value, []sighting{{o, version}}
	}
	s := &snapshot{readings: map[variable]reading{}}
	value := *s.of(o).value.(*T)
	return value, s.roots
}

func (o *Observable[T]) load() (value T, version uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.value, o.version
}

func (o *Observable[T]) notify(version uint64, wake func()) (stop func()) {
	stop = o.watchers.Notify(&o.mu, wake)
	if _, now := o.load(); now != version {
		wake()
	}
	return stop
}

func awaitChange(ctx context.Context, seen []sighting) error {
	if ctx.Err() != nil {
		return refuse(ctx)
	}
	var changed sched.Signal
	wake, stops := changed.Raise, make([]func(), 0, 4)
	defer func() {
		for _, stop := range stops {
			stop()
		}
	}()
	for _, v := range seen {
		stops = append(stops, v.notify(v.version, wake))
	}
	return changed.Wait(ctx, "a variable to change")
}
