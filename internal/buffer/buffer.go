// Package buffer pools the bytes of messages, and counts them against a node's limit on memory.
package buffer

import (
	"math/bits"
	"sync/atomic"
)

// A Buffer is an encoded message in pooled memory. A nil Buffer is an empty one.
type Buffer struct {
	Bytes []byte
	// Compressed, if set, is the message's other form, and is released with it.
	Compressed *Buffer
	// Inflated is the size of the message if Bytes is its compressed form, and otherwise zero.
	Inflated int
	// others counts the holders beyond the first.
	others atomic.Int32
	whole  *Buffer // of which this is a view, if it is one
}

// MinRoom is that of the smallest buffer.
const MinRoom = 256

// NextPowerOfTwo is the room for bytes whose number is a guess.
func NextPowerOfTwo(size int) int { return 1 << bits.Len(uint(max(size, 1)-1)) }

// New returns an empty buffer with at least this room.
func New(room int) *Buffer {
	if b := Pooled(room); b != nil {
		return b
	}
	return &Buffer{Bytes: make([]byte, 0, roomOf(classFor(room)))}
}

// Of returns a copy of data.
func Of(data []byte) *Buffer { return (*Buffer)(nil).Append(data) }

// Append returns b, or a larger buffer in its place.
func (b *Buffer) Append(data []byte) *Buffer {
	if len(data) > 0 {
		b = b.WithRoom(b.Size() + len(data))
		b.Bytes = append(b.Bytes, data...)
	}
	return b
}

// Recycle empties a small buffer for its one holder to use again, or else releases it.
func (b *Buffer) Recycle() *Buffer {
	if b == nil || cap(b.Bytes) > MinRoom || b.others.Load() != 0 {
		b.Release()
		return nil
	}
	b.empty()
	return b
}

func (b *Buffer) empty() {
	if b.Bytes, b.Inflated = b.Bytes[:0], 0; b.Compressed != nil {
		b.Compressed.Release()
		b.Compressed = nil
	}
}

// Smallest returns b's compressed form if it has one, and otherwise b. It adds no holder.
func (b *Buffer) Smallest() *Buffer {
	if b == nil || b.Compressed == nil {
		return b
	}
	return b.Compressed
}

// Shrink gives up the claim on b for one on its Smallest.
func (b *Buffer) Shrink() *Buffer {
	smallest := b.Smallest()
	if smallest != b {
		smallest.Share()
		b.Release()
	}
	return smallest
}

// InflatedSize is Inflated, for a buffer that may be nil.
func (b *Buffer) InflatedSize() int {
	if b == nil {
		return 0
	}
	return b.Inflated
}

// Data is Bytes, for a buffer that may be nil.
func (b *Buffer) Data() []byte {
	if b == nil {
		return nil
	}
	return b.Bytes
}

// Size returns the number of bytes.
func (b *Buffer) Size() int { return len(b.Data()) }

// WithRoom returns b, or a larger buffer with b's bytes in its place.
func (b *Buffer) WithRoom(room int) *Buffer {
	if cap(b.Data()) >= room {
		return b
	}
	if b.Size() > 0 {
		room = NextPowerOfTwo(room) // it may well grow again
	}
	return b.MoveTo(room)
}

// MoveTo returns a buffer with this room and b's bytes in its place.
func (b *Buffer) MoveTo(room int) *Buffer {
	larger := New(room)
	larger.Bytes = append(larger.Bytes, b.Data()...)
	b.Release()
	return larger
}

// Share adds a holder, who must release the buffer too.
func (b *Buffer) Share() *Buffer {
	if b != nil {
		b.others.Add(1)
	}
	return b
}

// Release gives up one holder's claim.
func (b *Buffer) Release() {
	if b == nil {
		return
	}
	if b.others.Load() != 0 {
		if b.others.Add(-1) >= 0 {
			return
		}
		b.others.Store(0)
	}
	if whole := b.whole; whole != nil {
		b.Bytes, b.whole = nil, nil
		views.Put(b)
		whole.Release()
		return
	}
	b.empty()
	b.returnToPool()
}
