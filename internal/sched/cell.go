package sched

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// An Event happens once. It is a Cell of any type, to those who only watch it.
type Event interface {
	// Notify runs f, which must not wait, once the event has happened: at once,
	// if it already has. Stop reports whether it kept f from running.
	Notify(f func()) (stop func() bool)
	// Err may be called once the event has happened.
	Err() error
}

type watcher struct {
	entry ring.Link[watcher]
	f     func()
}

// A Cell holds one outcome, which is set once and read by any number of waiters.
type Cell[T any] struct {
	mu     sync.Mutex
	filled Cond
	full   atomic.Bool
	value  T
	err    error
	then   ring.List[watcher] // belongs to TrySet once the cell is full
}

// Set stores the outcome, unless there already is one.
func (c *Cell[T]) Set(value T, err error) { c.TrySet(value, err) }

// TrySet is Set, and reports whether this outcome is the one that counts.
func (c *Cell[T]) TrySet(value T, err error) bool {
	c.mu.Lock()
	if c.full.Load() {
		c.mu.Unlock()
		return false
	}
	c.value, c.err = value, err
	c.full.Store(true)
	c.filled.Broadcast()
	c.mu.Unlock()
	for w := c.then.Pop(); w != nil; w = c.then.Pop() {
		w.f()
	}
	return true
}

// Ready reports whether the outcome is there.
func (c *Cell[T]) Ready() bool { return c.full.Load() }

// Outcome may be called once Ready is true.
func (c *Cell[T]) Outcome() (T, error) { return c.value, c.err }

// Err implements Event.
func (c *Cell[T]) Err() error { return c.err }

// Wait waits until Ready is true. It fails as Signal.Wait does.
func (c *Cell[T]) Wait(ctx context.Context, reason string) error {
	if c.full.Load() {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.full.Load() {
		if err := c.filled.Wait(ctx, &c.mu, reason); err != nil {
			return err
		}
	}
	return nil
}

// Block waits until Ready is true, whatever happens.
func (c *Cell[T]) Block(reason string) {
	var filled Signal
	c.Notify(filled.Raise)
	filled.Block(reason)
}

// Then runs f as a fiber of l once the outcome is there.
func (c *Cell[T]) Then(l *Loop, f func(T, error)) {
	c.Notify(func() { l.Post(Func(func() { f(c.Outcome()) })) })
}

// Notify implements Event.
func (c *Cell[T]) Notify(f func()) (stop func() bool) {
	w := &watcher{f: f}
	c.mu.Lock()
	full := c.full.Load()
	if !full {
		c.then.Push(&w.entry, w)
	}
	c.mu.Unlock()
	if full {
		f()
	}
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.full.Load() || !w.entry.Linked() {
			return false
		}
		w.entry.Remove()
		return true
	}
}
