package actor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// shutdownHook is the system's part in its node's Shutdown. It is guarded by the system's lock.
type shutdownHook struct {
	sys  *System
	lost uint64 // messages to lost nodes, since Shutdown began
}

func (h *shutdownHook) countLost() { h.lost++ }

// BeforeDrain lets last messages and Downs arrive before other nodes count this one as lost.
func (h *shutdownHook) BeforeDrain(ctx context.Context) {
	ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), noticeTimeout)
	defer cancel()
	h.sys.mu.Lock()
	h.lost = 0
	backlogs := h.sys.outboxes.backlogs()
	h.sys.mu.Unlock()
	h.await(ctx, backlogs) // what is left gets more time in AfterHandlers
}

// AfterHandlers waits for the messages that are queued now, and then a little for
// those that they cause. Actors may never fall silent, so it cannot wait for that.
func (h *shutdownHook) AfterHandlers(ctx context.Context) error {
	defer h.sys.endPolling()
	// An actor that shuts its node down must neither wait for itself nor lose its context.
	caller, _ := ctx.Value(owner{}).(*cell)
	left := h.await(ctx, h.backlogs(caller))
	if left == 0 {
		ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), sched.CloseGrace)
		defer cancel()
		for pause := time.Millisecond; len(h.backlogs(caller)) > 0 && sched.Sleep(ctx, pause) == nil; {
			pause = min(2*pause, minPause)
		}
	}
	h.sys.cells.stopAll(caller)
	if left == 0 {
		left = h.await(ctx, h.backlogs(caller))
	}
	h.sys.mu.Lock()
	defer h.sys.mu.Unlock()
	if left += h.lost; left > 0 {
		return fmt.Errorf("shutdown left %d messages to actors as dead letters", left)
	}
	return nil
}

// await waits until the backlogs are gone or have stalled, and returns how many messages are left.
func (h *shutdownHook) await(ctx context.Context, backlogs []backlog) uint64 {
	least, progress := ^uint64(0), time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, minPause) {
		var left uint64
		h.sys.mu.Lock()
		backlogs = slices.DeleteFunc(backlogs, func(remaining backlog) bool {
			n := remaining()
			left += n
			return n == 0
		})
		h.sys.mu.Unlock()
		if left < least {
			least, progress = left, time.Now()
		}
		if left == 0 || time.Since(progress) >= stallLimit || sched.Sleep(ctx, pause) != nil {
			return left
		}
	}
}

// A backlog counts how many of the messages that a mailbox or an outbox once held are
// still in it. It needs the system's lock.
type backlog func() uint64

// backlogs returns one for each busy actor, and for each outbox to another node.
func (h *shutdownHook) backlogs(except *cell) (backlogs []backlog) {
	h.sys.mu.Lock()
	defer h.sys.mu.Unlock()
	for c := range h.sys.cells.all() {
		if mark, working := c.progress(); working && c != except {
			backlogs = append(backlogs, func() uint64 {
				if _, working := c.progress(); !working {
					return 0
				}
				return mark - min(mark, c.room.received())
			})
		}
	}
	return append(backlogs, h.sys.outboxes.backlogs()...)
}

// progress returns how many items an actor has ever got, and whether it may still be at work on them.
func (c *cell) progress() (added uint64, working bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	added = c.room.arrivals()
	return added, c.ctx != nil && added > 0 && !c.idle && !c.gone && c.control.stopReason() == nil
}
