package actor

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// An occupancy counts the items in a mailbox, and knows who waits for room there.
// Its methods need the mailbox's lock, but for take and received.
type occupancy struct {
	added   uint64 // items ever put in
	senders sched.Cond
	refused bool // an outbox waits for a notice of room

	taken  atomic.Uint64 // items ever received
	wanted atomic.Bool   // somebody waits for room
}

func (o *occupancy) add() { o.added++ }

// take counts an item as received, and reports whether freed must be called.
func (o *occupancy) take() bool {
	o.taken.Add(1)
	return o.wanted.Load()
}

func (o *occupancy) arrivals() uint64 { return o.added }
func (o *occupancy) received() uint64 { return o.taken.Load() }

// full makes the next take report true, if it does so itself.
func (o *occupancy) full(capacity int) bool {
	if o.added-o.taken.Load() < uint64(capacity) {
		return false
	}
	o.wanted.Store(true)
	return o.added-o.taken.Load() >= uint64(capacity)
}

// await waits until a sender should look again.
func (o *occupancy) await(ctx context.Context, mu *sync.Mutex) error {
	return awaitRoom(ctx, &o.senders, mu, o.taken.Load)
}

func (o *occupancy) wakeOne() { o.senders.Signal() }
func (o *occupancy) wakeAll() { o.senders.Broadcast() }

// refuseBatch notes that an outbox has been turned away, and is owed a notice of room.
func (o *occupancy) refuseBatch()     { o.refused = true }
func (o *occupancy) owesNotice() bool { return o.refused }

// freed wakes a sender, and reports whether the caller must now give that notice.
func (o *occupancy) freed() (notice bool) {
	notice, o.refused = o.refused, false
	o.wanted.Store(false)
	o.wakeOne()
	return notice
}
