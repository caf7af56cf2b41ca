package sched

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Cell holds one outcome, which is set once and read by any number of waiters.
type Cell[T any] struct {
	mu     sync.Mutex
	filled Cond
	full   atomic.Bool
	value  T
	err    error
	then   []func()
}

// Set stores the outcome, unless there already is one.
func (c *Cell[T]) Set(value T, err error) {
	c.mu.Lock()
	if c.full.Load() {
		c.mu.Unlock()
		return
	}
	c.value, c.err = value, err
	c.full.Store(true)
	c.filled.Broadcast()
	then := c.then
	c.then = nil
	c.mu.Unlock()
	for _, f := range then {
		f()
	}
}

// Ready reports whether the outcome is there.
func (c *Cell[T]) Ready() bool { return c.full.Load() }

// Outcome may be called once Ready is true.
func (c *Cell[T]) Outcome() (T, error) { return c.value, c.err }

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
	c.notify(filled.Raise)
	filled.Block(reason)
}

// Then runs f as a fiber of l once the outcome is there.
func (c *Cell[T]) Then(l *Loop, f func(T, error)) {
	c.notify(func() { l.Post(Func(func() { f(c.Outcome()) })) })
}

func (c *Cell[T]) notify(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.full.Load() {
		f()
	} else {
		c.then = append(c.then, f)
	}
}
