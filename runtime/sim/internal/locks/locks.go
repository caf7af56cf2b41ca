// Package locks knows which sync.Mutex and sync.RWMutex values a run's goroutines hold, and who waits for them.
//
// A goroutine waits here, and takes the real lock only when no other of its run has it. So the
// simulator decides who is next, and a waiter whose node has crashed holds up nobody.
package locks

import (
	"iter"
	"slices"
	"time"
	"unsafe"
)

// A Hold is a lock as one goroutine has it, or waits for it.
type Hold[G comparable] struct {
	Lock      unsafe.Pointer
	Goroutine unsafe.Pointer
	// The goroutines of one Group are stopped together, so only one of its waiters need be woken.
	Group  G
	Shared bool
	// These are for the caller's use.
	Kind   uint8
	Inside bool
	Since  time.Duration
}

// A Table has the locks of one run. Its zero value is empty.
type Table[G comparable] struct {
	// Most locks are released in the turn that took them, and so never reach the map.
	recent []Hold[G]
	kept   map[uintptr]*entry[G]
}

type entry[G comparable] struct {
	holds   []Hold[G]
	waiters []Hold[G]
}

func (t *Table[G]) entryOf(lock unsafe.Pointer) *entry[G] {
	e := t.kept[uintptr(lock)]
	if e == nil {
		if t.kept == nil {
			t.kept = map[uintptr]*entry[G]{}
		}
		e = new(entry[G])
		t.kept[uintptr(lock)] = e
	}
	return e
}

// Free reports whether h can be taken now. As in Go, a reader goes after a writer that waits, unless it has been woken.
func (t *Table[G]) Free(h Hold[G], woken bool) bool {
	excludes := func(other Hold[G]) bool { return other.Lock == h.Lock && (!h.Shared || !other.Shared) }
	if slices.ContainsFunc(t.recent, excludes) {
		return false
	}
	e := t.kept[uintptr(h.Lock)]
	if e == nil {
		return true
	}
	if len(e.holds) > 0 && excludes(e.holds[0]) {
		return false
	}
	return woken || !h.Shared || len(e.holds) == 0 || !slices.ContainsFunc(e.waiters, func(w Hold[G]) bool { return !w.Shared })
}

// Holder returns the group of a goroutine that has kept the lock past a turn.
func (t *Table[G]) Holder(lock unsafe.Pointer) (group G) {
	if e := t.kept[uintptr(lock)]; e != nil && len(e.holds) > 0 {
		group = e.holds[0].Group
	}
	return group
}

// Take records a hold that is Free.
func (t *Table[G]) Take(h Hold[G]) { t.recent = append(t.recent, h) }

// Wait queues a waiter.
func (t *Table[G]) Wait(w Hold[G]) {
	e := t.entryOf(w.Lock)
	e.waiters = append(e.waiters, w)
}

// Release reports whether the lock was held, and returns those that should try again.
func (t *Table[G]) Release(h Hold[G]) (held bool, woken []Hold[G]) {
	e := t.kept[uintptr(h.Lock)]
	if t.recent, held = without(t.recent, h); !held && e != nil {
		e.holds, held = without(e.holds, h)
	}
	if e == nil || !held || !t.Free(Hold[G]{Lock: h.Lock}, true) {
		return held, nil
	}
	// A group's first waiter goes next and, if that is a reader, the group's other readers too.
	e.waiters = slices.DeleteFunc(e.waiters, func(w Hold[G]) bool {
		first := slices.IndexFunc(woken, func(other Hold[G]) bool { return other.Group == w.Group })
		wakes := first < 0 || w.Shared && woken[first].Shared
		if wakes {
			woken = append(woken, w)
		}
		return wakes
	})
	if len(e.waiters) == 0 {
		delete(t.kept, uintptr(h.Lock))
	}
	return true, woken
}

// without takes out h or, as any goroutine may release a lock, another's hold like it.
func without[G comparable](holds []Hold[G], h Hold[G]) (rest []Hold[G], found bool) {
	at := slices.Index(holds, h)
	if at < 0 {
		at = slices.IndexFunc(holds, func(other Hold[G]) bool { return other.Lock == h.Lock && other.Shared == h.Shared })
	}
	if at < 0 {
		return holds, false
	}
	return slices.Delete(holds, at, at+1), true
}

// Recent returns what has been taken, and not released, since EndTurn.
func (t *Table[G]) Recent() []Hold[G] { return t.recent }

// EndTurn is called when a goroutine has stopped.
func (t *Table[G]) EndTurn() {
	for _, h := range t.recent {
		e := t.entryOf(h.Lock)
		e.holds = append(e.holds, h)
	}
	t.recent = t.recent[:0]
}

// Waiters yields all that wait, in no order.
func (t *Table[G]) Waiters() iter.Seq[Hold[G]] {
	return func(yield func(Hold[G]) bool) {
		for _, e := range t.kept {
			for _, w := range e.waiters {
				if !yield(w) {
					return
				}
			}
		}
	}
}

// Deadlocked returns the waiters that wait, through the holders of their locks, for themselves.
func (t *Table[G]) Deadlocked() (stuck []Hold[G]) {
	wants := map[unsafe.Pointer]unsafe.Pointer{}
	for w := range t.Waiters() {
		wants[w.Goroutine] = w.Lock
	}
	for w := range t.Waiters() {
		for locks, i := []unsafe.Pointer{w.Lock}, 0; i < len(locks); i++ {
			holds := t.kept[uintptr(locks[i])].holds
			if slices.ContainsFunc(holds, func(h Hold[G]) bool { return h.Goroutine == w.Goroutine }) {
				stuck = append(stuck, w)
				break
			}
			for _, h := range holds {
				if next := wants[h.Goroutine]; next != nil && !slices.Contains(locks, next) {
					locks = append(locks, next)
				}
			}
		}
	}
	return stuck
}

// Clear forgets everything, and returns what was still held.
func (t *Table[G]) Clear() (holds []Hold[G]) {
	t.EndTurn()
	for _, e := range t.kept {
		holds = append(holds, e.holds...)
	}
	t.kept = nil
	return holds
}
