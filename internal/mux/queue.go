package mux

import (
	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
)

// An OrderedQueue holds the frames that wait for the ordered lane.
type OrderedQueue struct {
	Memory *buffer.Share

	out    *buffer.Buffer
	frames int
	usual  int // room enough for recent writes
}

// Bytes returns how much is queued.
func (q *OrderedQueue) Bytes() int { return q.out.Size() }

// Send queues f, and returns how many frames are now queued.
func (q *OrderedQueue) Send(f *frame.Frame) (frames int) {
	if q.out == nil {
		q.out = buffer.New(buffer.NextPowerOfTwo(q.usual))
	}
	before := len(q.out.Bytes)
	q.out = appendFrame(q.out, f)
	q.Memory.Charge(len(q.out.Bytes) - before)
	q.frames++
	return q.frames
}

// Take empties the queue. It returns nil if that was empty.
func (q *OrderedQueue) Take() *buffer.Buffer {
	out := q.out
	if q.out, q.frames = nil, 0; out != nil {
		q.usual = max(out.Size(), q.usual-q.usual/4)
		q.Memory.Charge(-out.Size())
	}
	return out
}

func appendFrame(b *buffer.Buffer, f *frame.Frame) *buffer.Buffer {
	b = b.WithRoom(b.Size() + f.MaxEncodedSize())
	b.Bytes = f.Append(b.Bytes)
	return b
}
