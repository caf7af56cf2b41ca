package sched

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Lifetime is a context that lasts for as long as some work holds it, as a handler's does.
type Lifetime interface {
	context.Context
	// Hold reports false if the lifetime is over. Otherwise Release must follow.
	Hold() bool
	Release()
}

// LifetimeKey is the key under which a context gives its Lifetime.
type LifetimeKey struct{}

// LifetimeOf returns the lifetime that ctx ends with, or nil.
func LifetimeOf(ctx context.Context) Lifetime {
	// Values pass through context.WithoutCancel, whose result has no Done channel.
	if t, ok := ctx.Value(LifetimeKey{}).(Lifetime); ok && (ctx == t || ctx.Done() != nil) {
		return t
	}
	return nil
}

// CurrentLifetime returns the lifetime that the caller works within, or nil. P is the caller's parker.
func CurrentLifetime(p Parker) Lifetime {
	if f, ok := p.(*fiber); ok {
		return f.lifetime
	}
	return goroutineLifetimes.get(GoroutineID())
}

// Enter puts the rest of the calling fiber's task within t. The fiber must have l's turn.
func (l *Loop) Enter(t Lifetime) { l.running.lifetime = t }

// RunWithin runs f within t. The caller is a goroutine that is within no other.
func RunWithin(t Lifetime, f func()) {
	id := GoroutineID()
	goroutineLifetimes.set(id, t)
	defer goroutineLifetimes.clear(id)
	f()
}

// Extend holds t, which may be nil, until f has run within it. The result must be
// called exactly once, as a new fiber or goroutine.
func Extend(t Lifetime, f func()) func() {
	if t == nil || !t.Hold() {
		return f
	}
	return func() {
		defer t.Release()
		if l := CurrentLoop(); l != nil {
			l.Enter(t)
			f()
		} else {
			RunWithin(t, f)
		}
	}
}

var goroutineLifetimes lifetimeTable

// A lifetimeTable takes no lock unless two goroutines want the same slot, because
// every parallel handler passes through it. A goroutine uses only its own entry.
type lifetimeTable struct {
	slots [1024]struct {
		goroutine atomic.Int64
		lifetime  Lifetime
		displaced atomic.Int32 // how many of this slot's goroutines are in overflow
	}
	overflow sync.Map
}

func (t *lifetimeTable) set(goroutine int64, lifetime Lifetime) {
	s := &t.slots[int(goroutine)&(len(t.slots)-1)]
	if s.goroutine.CompareAndSwap(0, goroutine) {
		s.lifetime = lifetime
		return
	}
	s.displaced.Add(1)
	t.overflow.Store(goroutine, lifetime)
}

func (t *lifetimeTable) get(goroutine int64) (lifetime Lifetime) {
	s := &t.slots[int(goroutine)&(len(t.slots)-1)]
	if s.goroutine.Load() == goroutine {
		return s.lifetime
	}
	if s.displaced.Load() > 0 {
		found, _ := t.overflow.Load(goroutine)
		lifetime, _ = found.(Lifetime)
	}
	return lifetime
}

func (t *lifetimeTable) clear(goroutine int64) {
	s := &t.slots[int(goroutine)&(len(t.slots)-1)]
	if s.goroutine.Load() == goroutine {
		s.lifetime = nil
		s.goroutine.Store(0)
		return
	}
	t.overflow.Delete(goroutine)
	s.displaced.Add(-1)
}
