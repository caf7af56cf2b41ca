package sched

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// ErrClosed ends the waits of a closed loop's fibers.
var ErrClosed = errors.New("the loop is closed")

const (
	lowered uint32 = iota
	raised
	awaited
)

// A Signal wakes one waiter at a time, fiber or goroutine. A Raise that comes
// before its Wait is kept, and several count as one.
type Signal struct {
	// Whoever moves state away from awaited wakes the waiter.
	state  atomic.Uint32
	parker Parker
	woken  chan struct{}
}

// Raise never blocks, and may be called from any goroutine.
func (s *Signal) Raise() {
	if s.state.Swap(raised) == awaited {
		s.wake()
	}
}

// interrupt makes the waiter look at its context and its loop again.
func (s *Signal) interrupt() {
	if s.state.CompareAndSwap(awaited, lowered) {
		s.wake()
	}
}

func (s *Signal) wake() {
	if s.parker != nil {
		s.parker.Unpark()
	} else {
		s.woken <- struct{}{}
	}
}

// Wait waits for Raise. It fails if ctx ends or the calling fiber's loop closes.
func (s *Signal) Wait(ctx context.Context, reason string) error {
	if s.take() {
		return nil
	}
	p := CurrentParker()
	f, ok := p.(*fiber)
	if !ok {
		return s.waitOffLoop(ctx, p, reason)
	}
	for parked := false; ; parked = true {
		err := ErrClosed
		if !f.loop.closed.Load() {
			err = ctx.Err()
		}
		if err != nil {
			if !parked {
				Yield() // or a fiber that retries would hold its loop for ever
			}
			return err
		}
		if done := ctx.Done(); done != nil && done != f.loop.done && done != f.watched {
			f.watch(ctx)
		}
		if s.arm(p) {
			// This is f.Park written out, because each call that spans a switch costs a mispredicted return.
			f.awaiting = s
			if f.reason != reason {
				f.note(reason)
			}
			f.giveWay()
			if f.awaiting = nil; f.brief {
				f.stopWatching()
			}
		}
		if s.take() {
			return nil
		}
	}
}

func (s *Signal) waitOffLoop(ctx context.Context, p Parker, reason string) error {
	done := ctx.Done()
	if p == nil {
		for s.sleep(nil, done, reason); !s.take(); s.sleep(nil, done, reason) {
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	}
	if done != nil {
		defer p.Host().OnDone(ctx, s.interrupt)()
	}
	for parked := false; ; parked = true {
		if err := ctx.Err(); err != nil {
			if !parked {
				Yield() // or a thread that retries would hold up the simulation
			}
			return err
		}
		if s.arm(p) {
			// An end that came before arm found nobody to interrupt.
			if ctx.Err() != nil {
				s.interrupt()
			}
			p.Park(reason)
		}
		if s.take() {
			return nil
		}
	}
}

// Block waits for Raise, whatever happens.
func (s *Signal) Block(reason string) {
	for p := CurrentParker(); !s.take(); {
		s.sleep(p, nil, reason)
	}
}

func (s *Signal) take() bool {
	return s.state.Load() == raised && s.state.CompareAndSwap(raised, lowered)
}

// arm announces the waiter, unless the signal is raised.
func (s *Signal) arm(p Parker) bool {
	s.parker = p
	if p == nil && s.woken == nil {
		s.woken = make(chan struct{}, 1)
	}
	// It is awaited already if a simulator has unwound the waiter, whose deferred calls wait again.
	return s.state.CompareAndSwap(lowered, awaited) || s.state.Load() == awaited
}

// sleep returns when the signal is raised or interrupted or, on a goroutine, done is closed.
func (s *Signal) sleep(p Parker, done <-chan struct{}, reason string) {
	switch {
	case !s.arm(p):
	case p != nil:
		p.Park(reason)
	case done == nil:
		<-s.woken
	default:
		select {
		case <-s.woken:
		case <-done:
			if !s.state.CompareAndSwap(awaited, lowered) {
				<-s.woken
			}
		}
	}
}

// A Cond is a condition variable for fibers and goroutines alike. Its methods
// are called with the mutex that guards the condition held.
type Cond struct {
	waiters WaitQueue[func()] // one with a function is from Notify
}

// Wait releases mu until Broadcast, or until it fails as Signal.Wait does.
func (c *Cond) Wait(ctx context.Context, mu sync.Locker, reason string) error {
	w := c.waiters.Join(new(Waiter[func()]))
	mu.Unlock()
	// Deferred, because callers defer their Unlock and a parked fiber can be unwound.
	defer func() {
		mu.Lock()
		w.Remove()
	}()
	return w.Signal.Wait(ctx, reason)
}

// Notify has the next Broadcast call wake, with mu held, unless stop is called first. It
// implements Source.Notify, and unlike the other methods it and stop lock mu themselves.
func (c *Cond) Notify(mu sync.Locker, wake func()) (stop func()) {
	mu.Lock()
	defer mu.Unlock()
	w := c.waiters.Join(&Waiter[func()]{Item: wake})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		w.Remove()
	}
}

// Signal wakes the oldest waiter. It also notifies those before it, who may take nothing.
func (c *Cond) Signal() { c.wakeOne() }

func (c *Cond) wakeOne() bool {
	for w := c.waiters.Pop(); w != nil; w = c.waiters.Pop() {
		if w.Item == nil {
			w.Signal.Raise()
			return true
		}
		w.Item()
	}
	return false
}

// Broadcast wakes every waiter, oldest first.
func (c *Cond) Broadcast() {
	for c.wakeOne() {
	}
}

// Sleep waits until d has passed. It fails as Signal.Wait does.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		Yield()
		if l := CurrentLoop(); l != nil && l.Closed() {
			return ErrClosed
		}
		return ctx.Err()
	}
	var elapsed Signal
	defer CurrentHost().AfterFunc(d, elapsed.Raise)()
	return elapsed.Wait(ctx, "a timer")
}
