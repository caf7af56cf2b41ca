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

// Buffers come in four sizes for each power of two, so that one wastes a fifth at most.
const sizesPerDoubling = 4

var bufferPools [bits.UintSize * sizesPerDoubling]sync.Pool

// classOf returns the last class whose buffers have no more than this room.
func classOf(room int) int {
	doublings := bits.Len(uint(room)) - 1
	return doublings*sizesPerDoubling + room>>(doublings-2)&(sizesPerDoubling-1)
}

// classFor returns the first class whose buffers have this room.
func classFor(room int) int { return classOf(max(room, 1<<minBufferBits)-1) + 1 }

func roomOf(class int) int {
	return (sizesPerDoubling + class%sizesPerDoubling) << (class/sizesPerDoubling - 2)
}

// nextPowerOfTwo is the room for bytes whose number is a guess.
func nextPowerOfTwo(size int) int { return 1 << bits.Len(uint(max(size, 1)-1)) }

// pooledBuffer returns nil if the pools have none with that much room.
func pooledBuffer(room int) *Buffer {
	b, _ := bufferPools[classFor(room)].Get().(*Buffer)
	return b
}

func newBuffer(room int) *Buffer {
	if b := pooledBuffer(room); b != nil {
		return b
	}
	return &Buffer{bytes: make([]byte, 0, roomOf(classFor(room)))}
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
	if b.size() > 0 {
		room = nextPowerOfTwo(room) // it may well grow again
	}
	return b.moveTo(room)
}

// moveTo returns a buffer with this room and b's bytes in its place.
func (b *Buffer) moveTo(room int) *Buffer {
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
	bufferPools[classOf(cap(b.bytes))].Put(b)
}
