// Package weakmap is a map that forgets the values that nobody else holds.
package weakmap

import (
	"maps"
	"slices"
	"weak"
)

// A Map is empty when zero. It is not safe for concurrent use.
type Map[V any] struct {
	values  map[string]weak.Pointer[V]
	sweepAt int
}

// Get returns the key's value, or nil.
func (m *Map[V]) Get(key string) *V { return m.values[key].Value() }

// Set takes constant time on average.
func (m *Map[V]) Set(key string, value *V) {
	if m.values == nil {
		m.values = map[string]weak.Pointer[V]{}
	}
	if len(m.values) >= m.sweepAt {
		maps.DeleteFunc(m.values, func(_ string, v weak.Pointer[V]) bool { return v.Value() == nil })
		m.sweepAt = 2*len(m.values) + 64
	}
	m.values[key] = weak.Make(value)
}

// Sorted returns the values that keep reports true for, in the order of their keys.
func (m *Map[V]) Sorted(keep func(*V) bool) (values []*V) {
	kept := map[string]*V{}
	for key, held := range m.values {
		if v := held.Value(); v != nil && keep(v) {
			kept[key] = v
		}
	}
	for _, key := range slices.Sorted(maps.Keys(kept)) {
		values = append(values, kept[key])
	}
	return values
}
