package mux

import (
	"sync/atomic"
	"time"
)

// A Batcher decides when the ordered lane is written. A packet costs far more than a call, so it has three rules:
//
//  1. A write is held while goroutines that have just been given their replies have yet to run,
//     because most will call again at once. Each of them does run, so no write is held for ever.
//  2. While several calls are in flight, the writer yields once before it writes, so that more frames can join.
//  3. Neither applies once half of the calls in flight are queued. They would travel as one lump,
//     and each side would idle while the other works on it. The sender then yields to the writer.
type Batcher struct {
	// Clock gives a time in nanoseconds that is never zero.
	Clock func() int64
	// Push turns the third rule on.
	Push bool

	woken     atomic.Int32
	heldSince atomic.Int64 // zero if the write is not held
	flushNow  atomic.Bool
	busy      atomic.Bool
}

const (
	maxHeldTime  = 150 * time.Microsecond
	maxHeldBytes = 16 << 10
	clockEvery   = 4 // callers, because the clock costs a tenth of a call
	// Half of the calls in flight counts as no less and no more than these.
	minFlush, maxFlush = 24, 160
)

// SetCalls says how many calls are in flight.
func (b *Batcher) SetCalls(calls int) {
	if busy := calls > 1; busy != b.busy.Load() {
		b.busy.Store(busy)
	}
}

// Woke notes a goroutine that has been given its reply. It must call Resumed.
func (b *Batcher) Woke() { b.woken.Add(1) }

// Resumed reports whether to wake the writer.
func (b *Batcher) Resumed() (wake bool) {
	left, since := b.woken.Add(-1), b.heldSince.Load()
	return since != 0 && (left == 0 || left%clockEvery == 0 && b.Clock()-since > int64(maxHeldTime)) && b.release()
}

// Queued follows each frame, with the frames and bytes that are now queued and the calls in flight.
func (b *Batcher) Queued(frames, bytes, calls int) (wake, yield bool) {
	wake = frames == 1 && !b.hold()
	if yield = frames >= minFlush && b.Push && frames >= min(calls/2, maxFlush) && !b.flushNow.Load(); yield {
		b.flushNow.Store(true)
	}
	return (yield || bytes > maxHeldBytes) && b.release() || wake, yield
}

// ShouldYield is the writer's question before a write.
func (b *Batcher) ShouldYield() bool { return b.busy.Load() && !b.flushNow.Load() }

// Taken says that the writer has emptied the queue.
func (b *Batcher) Taken() {
	if b.flushNow.Load() {
		b.flushNow.Store(false)
	}
}

func (b *Batcher) hold() bool {
	if b.woken.Load() <= 0 {
		return false
	}
	b.heldSince.Store(b.Clock())
	return b.woken.Load() > 0 // or the last has resumed without seeing the hold
}

func (b *Batcher) release() bool { return b.heldSince.Load() != 0 && b.heldSince.Swap(0) != 0 }
