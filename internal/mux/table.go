package mux

import (
	"maps"
	"slices"
)

// A Table holds one side's calls by number. The numbers go up in twos and most
// calls are brief, so a ring finds them without hashing, and only one that the
// ring has come round to moves to a map.
type Table[T any] struct {
	ring   []tableSlot[T]
	old    map[uint64]*T
	length int
}

type tableSlot[T any] struct {
	id    uint64
	value *T
}

// maxIdleRing is the largest ring that an empty table keeps.
const maxIdleRing = 4096

func (t *Table[T]) slot(id uint64) *tableSlot[T] { return &t.ring[id>>1&uint64(len(t.ring)-1)] }

// Len returns the number of calls.
func (t *Table[T]) Len() int { return t.length }

// Get returns nil for a number that the table does not hold.
func (t *Table[T]) Get(id uint64) *T {
	if t.length == 0 {
		return nil
	}
	if s := t.slot(id); s.id == id {
		return s.value
	}
	return t.old[id]
}

// Add takes a number that the table has never held.
func (t *Table[T]) Add(id uint64, value *T) {
	if t.length++; t.length > len(t.ring)/2 {
		smaller := t.ring
		t.ring = make([]tableSlot[T], max(2*len(smaller), 4))
		for _, s := range smaller {
			if s.value != nil {
				*t.slot(s.id) = s
			}
		}
	}
	s := t.slot(id)
	if s.value != nil {
		if t.old == nil {
			t.old = map[uint64]*T{}
		}
		t.old[s.id] = s.value
	}
	*s = tableSlot[T]{id, value}
}

// Remove takes a number that the table holds.
func (t *Table[T]) Remove(id uint64) {
	if s := t.slot(id); s.id == id {
		s.value = nil
	} else {
		delete(t.old, id)
	}
	if t.length--; t.length == 0 && len(t.ring) > maxIdleRing {
		*t = Table[T]{}
	}
}

// Sorted returns the calls in the order of their numbers.
func (t *Table[T]) Sorted() []*T {
	ids := slices.Collect(maps.Keys(t.old))
	for _, s := range t.ring {
		if s.value != nil {
			ids = append(ids, s.id)
		}
	}
	slices.Sort(ids)
	values := make([]*T, len(ids))
	for i, id := range ids {
		values[i] = t.Get(id)
	}
	return values
}
