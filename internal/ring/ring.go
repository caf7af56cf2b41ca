// Package ring is an intrusive doubly linked list: joining and leaving it
// allocate nothing and take constant time.
package ring

import "iter"

// A Link lives inside the value that it puts on a List.
type Link[T any] struct {
	prev, next *Link[T]
	owner      *T
}

// Linked reports whether the link is on a list.
func (k *Link[T]) Linked() bool { return k.next != nil }

// Remove takes the link off its list, if it is on one.
func (k *Link[T]) Remove() {
	if k.next != nil {
		k.prev.next, k.next.prev = k.next, k.prev
		k.prev, k.next = nil, nil
	}
}

// A List is empty when zero. It must not be copied once used.
type List[T any] struct{ root Link[T] }

// Push appends owner, through its link k.
func (l *List[T]) Push(k *Link[T], owner *T) {
	if l.root.next == nil {
		l.root.prev, l.root.next = &l.root, &l.root
	}
	k.owner, k.prev, k.next = owner, l.root.prev, &l.root
	k.prev.next, l.root.prev = k, k
}

// Front returns the oldest value, or nil.
func (l *List[T]) Front() *T {
	if l.root.next == nil {
		return nil
	}
	return l.root.next.owner
}

// Pop removes and returns the oldest value, or nil.
func (l *List[T]) Pop() *T {
	front := l.Front()
	if front != nil {
		l.root.next.Remove()
	}
	return front
}

// All yields the values, oldest first. The loop may remove the one it holds.
func (l *List[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for k := l.root.next; k != nil && k != &l.root; {
			next := k.next
			if !yield(k.owner) {
				return
			}
			k = next
		}
	}
}
