package loop

import (
	"context"
	"sync"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A plainWaiter is a waiter that carries no item.
type plainWaiter = sched.Waiter[struct{}]

// settle returns the outcome of w's wait, which returned err.
func settle(mu *sync.Mutex, w *plainWaiter, err error) error {
	if err == nil {
		return nil
	}
	mu.Lock()
	defer mu.Unlock()
	return w.Leave(err)
}

// permits counts what is held of a limit. A release goes straight to the oldest
// waiter, so nobody can overtake it.
type permits struct {
	mu      sync.Mutex
	held    int
	waiting sched.WaitQueue[struct{}]
}

func (p *permits) acquire(ctx context.Context, limit int, reason string) error {
	if ctx.Err() != nil {
		return refuse(ctx)
	}
	w := p.takeOrJoin(limit)
	if w == nil {
		return nil
	}
	return settle(&p.mu, w, w.Signal.Wait(ctx, reason))
}

// takeOrJoin returns nil if it took a permit, or else a waiter that has joined the queue.
func (p *permits) takeOrJoin(limit int) *plainWaiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == limit {
		return p.waiting.Join(new(plainWaiter))
	}
	p.held++
	return nil
}

func (p *permits) tryAcquire(limit int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == limit {
		return false
	}
	p.held++
	return true
}

func (p *permits) release(misuse string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == 0 {
		panic(misuse)
	}
	if !p.waiting.WakeOne() {
		p.held--
	}
}

// A Mutex is a lock that may be held across a wait. Waiters get it oldest first.
// As with [sync.Mutex], the zero value is unlocked, it is not reentrant, anyone
// may unlock it, and it must not be copied once used.
type Mutex struct{ permits permits }

// Lock waits for the lock. The caller holds it only if the error is nil.
func (m *Mutex) Lock(ctx context.Context) error { return m.permits.acquire(ctx, 1, "a mutex") }

// TryLock takes the lock if it is free, and reports whether it did.
func (m *Mutex) TryLock() bool { return m.permits.tryAcquire(1) }

// Unlock releases the lock. It panics if m is not locked.
func (m *Mutex) Unlock() { m.permits.release("loop: Unlock of an unlocked Mutex") }

// relock takes the lock, whatever happens.
func (m *Mutex) relock() {
	if w := m.permits.takeOrJoin(1); w != nil {
		w.Signal.Block("a mutex")
	}
}

// A Semaphore has a fixed number of permits. Waiters get them oldest first.
type Semaphore struct {
	permits permits
	limit   int
}

// NewSemaphore returns a semaphore with n free permits. It panics unless n is positive.
func NewSemaphore(n int) *Semaphore {
	if n < 1 {
		panic("loop: NewSemaphore needs at least one permit")
	}
	return &Semaphore{limit: n}
}

// Acquire waits for a permit. The caller holds one only if the error is nil.
func (s *Semaphore) Acquire(ctx context.Context) error {
	return s.permits.acquire(ctx, s.limit, "a semaphore")
}

// TryAcquire takes a permit if one is free, and reports whether it did.
func (s *Semaphore) TryAcquire() bool { return s.permits.tryAcquire(s.limit) }

// Release gives back a permit. It panics if none is held.
func (s *Semaphore) Release() { s.permits.release("loop: Release of a Semaphore that nobody holds") }

// A Cond is a condition variable. It must not be copied once used.
type Cond struct {
	// L guards the condition. It may be nil if only the fibers of one loop touch
	// the condition, since none of them runs between another's test and its Wait.
	L *Mutex

	mu      sync.Mutex
	waiting sched.WaitQueue[struct{}]
}

// NewCond returns a condition variable whose condition l guards.
func NewCond(l *Mutex) *Cond { return &Cond{L: l} }

// Wait unlocks c.L, waits for Signal or Broadcast, and locks c.L again, even if
// the wait fails. A Wait that fails has used up no Signal. The condition may have
// changed again by the time it returns, so call it in a loop.
//
// It panics if c.L is not locked.
func (c *Cond) Wait(ctx context.Context) error {
	w := c.join()
	if c.L != nil {
		defer c.L.relock()
	}
	return settle(&c.mu, w, w.Signal.Wait(ctx, "a condition"))
}

// join unlocks c.L and gets in line, with no Signal between the two.
func (c *Cond) join() *plainWaiter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.L != nil {
		c.L.permits.release("loop: Cond.Wait without its Mutex locked")
	}
	return c.waiting.Join(new(plainWaiter))
}

// Signal wakes the oldest waiter, if there is one.
func (c *Cond) Signal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting.WakeOne()
}

// Broadcast wakes every waiter, oldest first.
func (c *Cond) Broadcast() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting.WakeAll()
}

// A WaitGroup waits for a count of tasks to reach zero. The zero value is ready
// for use, and must not be copied once used. To start fibers and wait for them,
// use a [Scope].
type WaitGroup struct {
	mu      sync.Mutex
	count   int
	waiting sched.WaitQueue[struct{}]
}

// Add changes the count. If that would make it negative, Add panics and leaves it as it was.
func (g *WaitGroup) Add(delta int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.count+delta < 0 {
		panic("loop: negative WaitGroup counter")
	}
	if g.count += delta; g.count == 0 {
		g.waiting.WakeAll()
	}
}

// Done takes one off the count.
func (g *WaitGroup) Done() { g.Add(-1) }

// Wait waits until the count is zero.
func (g *WaitGroup) Wait(ctx context.Context) error {
	w := g.join()
	if w == nil {
		return nil
	}
	return settle(&g.mu, w, w.Signal.Wait(ctx, "a wait group"))
}

// join returns a waiter that has joined the queue, or nil if the count is zero.
func (g *WaitGroup) join() *plainWaiter {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.count == 0 {
		return nil
	}
	return g.waiting.Join(new(plainWaiter))
}
