package loop

import (
	"context"
	"errors"
	"iter"
	"sync"
	"sync/atomic"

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
	watchers sched.Cond

	compute func(*Inputs) T         // nil unless it is derived, and then the fields above are not used
	latest  atomic.Pointer[reading] // nil if nobody has needed one since the last Set
}

// NewObservable returns a variable that holds value.
func NewObservable[T any](value T) *Observable[T] { return &Observable[T]{value: value} }

// Get returns the present value.
func (o *Observable[T]) Get() T {
	if o.compute != nil {
		return *newSnapshot().of(o).value.(*T)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.value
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
	o.latest.Store(nil)
	sets.Add(1)
	o.watchers.Broadcast()
}

// Watch yields the present value, and then the newest one after each Set, which for a
// derived variable is one of an input. A watcher that falls behind skips values but always
// gets the last; to get every one, use a [Chan]. If a wait fails, its error is the last pair.
func (o *Observable[T]) Watch(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			r, seen := o.watch()
			if !yield(*r.value.(*T), nil) {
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

func (o *Observable[T]) evaluate(s *snapshot) *reading {
	if o.compute != nil {
		return o.derive(s)
	}
	return o.stored()
}

// stored returns the reading of a variable that is not derived.
func (o *Observable[T]) stored() *reading {
	if r := o.latest.Load(); r != nil {
		return r
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.latest.Load() == nil {
		o.latest.Store(&reading{of: o, value: new(o.value), root: true})
	}
	return o.latest.Load()
}

// watch returns the present reading, and those whose change would outdate it.
func (o *Observable[T]) watch() (r *reading, roots []*reading) {
	if o.compute == nil {
		r = o.stored()
		return r, []*reading{r}
	}
	r = newSnapshot().of(o)
	return r, r.roots()
}

func (o *Observable[T]) notify(seen *reading, wake func()) (stop func()) {
	stop = o.watchers.Notify(&o.mu, wake)
	if o.latest.Load() != seen {
		wake()
	}
	return stop
}

func awaitChange(ctx context.Context, seen []*reading) error {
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
	for _, r := range seen {
		stops = append(stops, r.of.notify(r, wake))
	}
	return changed.Wait(ctx, "a variable to change")
}
