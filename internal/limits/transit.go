package limits

import (
	"context"
	"sync"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// Within the receiver's budget, MinInTransit messages of any size may be under way, so that one
// huge message holds nothing up. More may follow while all of them stay within maxInTransit bytes.
const (
	MinInTransit = 4
	maxInTransit = 32 << 20
)

// InTransit counts large messages of one kind while they are under way, and holds back
// their senders when there are many. It is guarded by the lock that Await is given.
type InTransit struct {
	// Budget is the receiver's, which bounds the bytes too. After it changes, PassTurn must follow.
	Budget *int

	bytes, count int
	closed       bool
	waiters      sched.Cond
}

// Empty reports whether no message is under way.
func (t *InTransit) Empty() bool { return t.count == 0 }

// Full reports whether the next message must wait.
func (t *InTransit) Full() bool {
	return t.bytes > maxInTransit && t.count >= MinInTransit || t.bytes > *t.Budget
}

// Await waits for room. Each waiter wakes the next, so that none wakes in vain.
func (t *InTransit) Await(ctx context.Context, lock sync.Locker) (err error) {
	for err == nil && t.Full() && !t.closed {
		err = t.waiters.Wait(ctx, lock, "room for a large message")
	}
	t.PassTurn()
	return err
}

// Add counts a message.
func (t *InTransit) Add(bytes int) {
	t.bytes += bytes
	t.count++
}

// Remove undoes Add, and reports whether that has made room.
func (t *InTransit) Remove(bytes int) (madeRoom bool) {
	wasFull := t.Full()
	t.bytes -= bytes
	t.count--
	if madeRoom = wasFull && !t.Full(); madeRoom {
		t.waiters.Signal()
	}
	return madeRoom
}

// PassTurn wakes a waiter if there is room.
func (t *InTransit) PassTurn() {
	if !t.Full() {
		t.waiters.Signal()
	}
}

// Close ends all waiting.
func (t *InTransit) Close() {
	t.closed = true
	t.waiters.Broadcast()
}
