package buffer

import "sync"

var views = sync.Pool{New: func() any { return new(Buffer) }}

// View returns some of b's bytes without a copy. It holds b until it is released itself.
func (b *Buffer) View(from, to int) *Buffer {
	view, _ := views.Get().(*Buffer)
	view.Bytes, view.whole = b.Bytes[from:to:to], b.Share()
	return view
}

// A Chain is buffers whose bytes follow each other. It holds each of them.
type Chain []*Buffer

// Add takes over b, which may be nil.
func (c Chain) Add(b *Buffer) Chain {
	if b == nil {
		return c
	}
	return append(c, b)
}

// Size returns the number of bytes.
func (c Chain) Size() (size int) {
	for _, b := range c {
		size += len(b.Bytes)
	}
	return size
}

// Pieces yields each buffer's bytes.
func (c Chain) Pieces(yield func([]byte) bool) {
	for i := 0; i < len(c) && yield(c[i].Bytes); i++ {
	}
}

// Join returns a chain of at most one buffer in c's place.
func (c Chain) Join() Chain {
	if len(c) <= 1 {
		return c
	}
	all := New(c.Size())
	for _, b := range c {
		all.Bytes = append(all.Bytes, b.Bytes...)
	}
	return append(c.Release(), all)
}

// Release returns c emptied.
func (c Chain) Release() Chain {
	for i, b := range c {
		b.Release()
		c[i] = nil
	}
	return c[:0]
}
