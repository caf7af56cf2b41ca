package buffer

import (
	"math/bits"
	"sync"
)

// Buffers come in four sizes for each power of two, so that one wastes a fifth at most.
const sizesPerDoubling = 4

var pools [bits.UintSize * sizesPerDoubling]sync.Pool

// classOf returns the last class whose buffers have no more than this room.
func classOf(room int) int {
	doublings := bits.Len(uint(room)) - 1
	return doublings*sizesPerDoubling + room>>(doublings-2)&(sizesPerDoubling-1)
}

// classFor returns the first class whose buffers have this room.
func classFor(room int) int { return classOf(max(room, MinRoom)-1) + 1 }

func roomOf(class int) int {
	return (sizesPerDoubling + class%sizesPerDoubling) << (class/sizesPerDoubling - 2)
}

// A sync.Pool keeps each processor's first item from the others, who would then allocate, and fault in, a
// buffer of their own. So a placeholder goes in ahead of each buffer of largeRoom or more.
const largeRoom = 512 << 10

var placeholder = new(Buffer)

// Pooled returns nil if the pools have none with that much room.
func Pooled(room int) *Buffer {
	for pool := &pools[classFor(room)]; ; {
		if b, _ := pool.Get().(*Buffer); b != placeholder {
			return b
		}
	}
}

func (b *Buffer) returnToPool() {
	pool := &pools[classOf(cap(b.Bytes))]
	if cap(b.Bytes) >= largeRoom {
		pool.Put(placeholder)
	}
	pool.Put(b)
}
