package embedded

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
)

// A backlog is what the dispatcher holds for one subscription. Events wait in
// its queue, and get their IDs as they are sent. Those that are kept until
// acknowledged are then held one by one.
type backlog struct {
	keep     bool
	poolSize int
	bytes    int  // what it holds, counted as if no other backlog shared it
	allBytes *int // of every backlog, with what they share counted once

	queue  []run
	queued int
	lastID uint64

	held      []heldEvent // by ID
	heldCount int         // those not acknowledged
	// held[:sent] has gone to the present subscriber, and takes this much of its pool.
	sent, pooled, pooledBytes int
	// Events up to the ID offered may have been chosen by an earlier subscriber.
	offered uint64
	// After a restart or shed, the subscriber's pool can have events that the dispatcher
	// lacks. unheld counts them, and their IDs go up to floor.
	unheld int
	floor  uint64

	// These count lost events and gaps: all of them, and those reported to the subscriber.
	lost, told, gaps, toldGaps uint64
}

type heldEvent struct {
	id     uint64
	origin *source // nil once it is acknowledged
	record []byte
}

// charge accounts for more runs or held events from origin, and the bytes of their
// records. With negative numbers it gives them back.
func (b *backlog) charge(origin *source, users, bytes int) {
	b.bytes += users*entryBytes + bytes
	*b.allBytes += users * entryBytes
	if origin.users == 0 {
		*b.allBytes += origin.memory()
	}
	if origin.users += users; origin.users == 0 {
		*b.allBytes -= origin.memory()
	}
}

// add queues as much of r as fits in a backlog of that many events and bytes.
func (b *backlog) add(r run, count, size int) {
	fits := r.prefix(count-b.queued-b.heldCount, size-b.bytes-entryBytes)
	b.lost += uint64(r.count - fits.count)
	if fits.count == 0 {
		return
	}
	if fits.count < r.count {
		fits = newRun(r.origin.Origin, bytes.Clone(fits.records), fits.count)
	}
	b.queue, b.queued = append(b.queue, fits), b.queued+fits.count
	b.charge(fits.origin, 1, len(fits.records))
}

// room returns how many more events may be sent.
func (b *backlog) room() int {
	switch {
	case !b.keep:
		return b.queued
	case b.pooledBytes >= events.PoolBytes:
		return 0
	}
	return b.poolSize - b.pooled - b.unheld
}

func (b *backlog) unsent() int { return b.queued + b.heldCount - b.pooled }

func (b *backlog) unacknowledged() int { return b.queued + b.heldCount + b.unheld }

func (b *backlog) sendable() bool { return b.unsent() > 0 && b.room() > 0 }

// take returns the next events of a sendable backlog, and how many they are.
func (b *backlog) take() (protocol.Run, int) {
	for b.sent < len(b.held) {
		h := b.held[b.sent]
		if b.sent++; h.origin != nil {
			b.pooled, b.pooledBytes = b.pooled+1, b.pooledBytes+len(h.record)
			return protocol.Run{Topic: h.origin.Topic, Publisher: h.origin.Publisher, First: h.id, Redelivered: h.id <= b.offered, Records: h.record}, 1
		}
	}
	r, first := b.pop(b.room())
	if b.keep {
		b.hold(r, first)
	}
	return protocol.Run{Topic: r.origin.Topic, Publisher: r.origin.Publisher, First: first, Records: r.records}, r.count
}

// pop takes at most that many events off the queue, and gives them IDs from first on.
func (b *backlog) pop(most int) (r run, first uint64) {
	head := &b.queue[0]
	r = head.prefix(most, len(head.records))
	head.records, head.count, b.queued = head.records[len(r.records):], head.count-r.count, b.queued-r.count
	b.charge(r.origin, 0, -len(r.records))
	if head.count == 0 {
		b.charge(r.origin, -1, 0)
		*head, b.queue = run{}, dropFirst(b.queue, 1)
	}
	first = b.lastID + 1
	b.lastID += uint64(r.count)
	return r, first
}

// dropFirst returns s[n:], but uses a small array again once it is empty, and lets go of a large one.
func dropFirst[E any](s []E, n int) []E {
	switch {
	case n < len(s):
		return s[n:]
	case cap(s) > 64:
		return nil
	}
	return s[:0]
}

func (b *backlog) hold(r run, id uint64) {
	var e events.Event
	b.held = slices.Grow(b.held, r.count)
	for rest := r.records; len(rest) > 0; id++ {
		n := readRecord(rest, &e)
		b.held, rest = append(b.held, heldEvent{id: id, origin: r.origin, record: rest[:n]}), rest[n:]
	}
	b.sent, b.heldCount = len(b.held), b.heldCount+r.count
	b.pooled, b.pooledBytes = b.pooled+r.count, b.pooledBytes+len(r.records)
	b.charge(r.origin, r.count, len(r.records))
}

// after returns the index in held of the first event past id.
func (b *backlog) after(id uint64) int {
	i, found := slices.BinarySearchFunc(b.held, id, func(h heldEvent, id uint64) int { return cmp.Compare(h.id, id) })
	if found {
		i++
	}
	return i
}

func (b *backlog) acknowledge(spans []events.Span) {
	for _, span := range spans {
		if span.First <= b.floor {
			b.unheld -= int(min(min(span.Last, b.floor)-span.First+1, uint64(b.unheld)))
		}
		for i := b.after(span.First - 1); i < b.sent && b.held[i].id <= span.Last; i++ {
			if h := &b.held[i]; h.origin != nil {
				b.heldCount, b.pooled, b.pooledBytes = b.heldCount-1, b.pooled-1, b.pooledBytes-len(h.record)
				b.charge(h.origin, -1, -len(h.record))
				*h = heldEvent{id: h.id}
			}
		}
	}
	b.sweep()
}

// sweep removes acknowledged events. If few others are left among them, it copies those,
// so that they do not keep their whole runs alive.
func (b *backlog) sweep() {
	done := 0
	for done < b.sent && b.held[done].origin == nil {
		done++
	}
	b.held, b.sent = dropFirst(b.held, done), b.sent-done
	if len(b.held) <= 2*b.heldCount {
		return
	}
	b.held, b.sent = slices.DeleteFunc(b.held, func(h heldEvent) bool { return h.origin == nil }), b.pooled
	for i := range b.held {
		b.isolate(&b.held[i])
	}
}

// isolate gives an event memory of its own, if it shares a run's.
func (b *backlog) isolate(h *heldEvent) {
	if len(h.record) < h.origin.size {
		alone := newRun(h.origin.Origin, bytes.Clone(h.record), 1)
		b.charge(h.origin, -1, 0)
		b.charge(alone.origin, 1, 0)
		h.origin, h.record = alone.origin, alone.records
	}
}

// resume handles the events that were sent after the ID received, and never arrived. Kept
// ones will be sent again, and the others are lost.
func (b *backlog) resume(received uint64) {
	if !b.keep {
		received = min(received, b.lastID)
		b.lost, b.lastID = b.lost+b.lastID-received, received
		return
	}
	if received < b.floor {
		missing := min(b.floor-received, uint64(b.unheld))
		b.lost, b.unheld, b.floor = b.lost+missing, b.unheld-int(missing), received
	}
	for arrived := b.after(received); b.sent > arrived; b.sent-- {
		if h := &b.held[b.sent-1]; h.origin != nil {
			b.pooled, b.pooledBytes = b.pooled-1, b.pooledBytes-len(h.record)
		}
	}
}

// rewind readies kept events for a new subscriber, which has an empty pool and has been told nothing.
func (b *backlog) rewind() {
	b.resume(0)
	b.offered, b.lost, b.told = b.lastID, b.lost-b.told, 0
	b.gaps, b.toldGaps = min(b.gaps-b.toldGaps, 1), 0
}

// shed gives up events until at most size bytes are left: the newest of the
// queue, and then those held, which are lost only if the subscriber lacks them.
func (b *backlog) shed(size int) {
	b.shedQueued(size)
	if b.bytes > size {
		b.lost += uint64(b.unsent())
		b.unheld, b.floor = b.unheld+b.pooled, b.lastID
		for _, h := range b.held {
			if h.origin != nil {
				b.charge(h.origin, -1, -len(h.record))
			}
		}
		b.held, b.heldCount, b.sent, b.pooled, b.pooledBytes = nil, 0, 0, 0, 0
	}
}

func (b *backlog) shedQueued(size int) {
	for last := len(b.queue) - 1; last >= 0 && b.bytes > size; last-- {
		r := b.queue[last]
		b.queue[last], b.queue = run{}, b.queue[:last]
		b.queued, b.lost = b.queued-r.count, b.lost+uint64(r.count)
		b.charge(r.origin, -1, -len(r.records))
	}
	if b.queued == 0 {
		b.queue = nil
	}
}
