package engine

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// A Buffer is an encoded message in pooled memory. A nil Buffer is an empty one.
type Buffer struct {
	bytes []byte
	// others counts the holders beyond the first.
	others atomic.Int32
}

const minBufferBits = 8

// bufferPools[i] holds buffers with room for 1<<i bytes.
var bufferPools [bits.UintSize]sync.Pool

func bufferClass(room int) int { return max(bits.Len(uint(max(room, 1)-1)), minBufferBits) }

// pooledBuffer returns nil if the pools have none with that much room.
func pooledBuffer(room int) *Buffer {
	b, _ := bufferPools[bufferClass(room)].Get().(*Buffer)
	return b
}

func newBuffer(room int) *Buffer {
	if b := pooledBuffer(room); b != nil {
		return b
	}
	return &Buffer{bytes: make([]byte, 0, 1<<bufferClass(room))}
}

func bufferOf(data []byte) *Buffer { return (*Buffer)(nil).append(data) }

func (b *Buffer) append(data []byte) *Buffer {
	if len(data) > 0 {
		b = b.withRoom(b.size() + len(data))
		b.bytes = append(b.bytes, data...)
	}
	return b
}

// recycle empties a small buffer for its one holder to use again, or else releases it.
func (b *Buffer) recycle() *Buffer {
	if b == nil || cap(b.bytes) > 1<<minBufferBits || b.others.Load() != 0 {
		b.release()
		return nil
	}
	b.bytes = b.bytes[:0]
	return b
}

func (b *Buffer) data() []byte {
	if b == nil {
		return nil
	}
	return b.bytes
}

func (b *Buffer) size() int { return len(b.data()) }

// withRoom returns b, or a larger buffer with b's bytes in its place.
func (b *Buffer) withRoom(room int) *Buffer {
	if cap(b.data()) >= room {
		return b
	}
	larger := newBuffer(room)
	larger.bytes = append(larger.bytes, b.data()...)
	b.release()
	return larger
}

// share adds a holder, who must release the buffer too.
func (b *Buffer) share() *Buffer {
	if b != nil {
		b.others.Add(1)
	}
	return b
}

func (b *Buffer) release() {
	if b == nil {
		return
	}
	if b.others.Load() != 0 {
		if b.others.Add(-1) >= 0 {
			return
		}
		b.others.Store(0)
	}
	b.bytes = b.bytes[:0]
	bufferPools[bits.Len(uint(cap(b.bytes)))-1].Put(b)
}
