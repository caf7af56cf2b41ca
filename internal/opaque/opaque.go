// Package opaque lets a public type carry an internal value that this module's
// other packages can reach and its users cannot.
package opaque

// A Box is embedded in the public type, under an unexported alias.
type Box[T any] struct{ content T }

func (b Box[T]) open() T         { return b.content }
func (b *Box[T]) fill(content T) { b.content = content }

// A Holder is any type that embeds a Box[T].
type Holder[T any] interface{ open() T }

// Of returns a box that holds content.
func Of[T any](content T) Box[T] { return Box[T]{content} }

// Open returns what h holds.
func Open[T any](h Holder[T]) T { return h.open() }

// New returns a new value of the public type P, holding content.
func New[P, T any, PP interface {
	*P
	fill(T)
}](content T) *P {
	p := new(P)
	PP(p).fill(content)
	return p
}
