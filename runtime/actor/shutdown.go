package actor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// tenant is the system's part in its node's Shutdown.
type tenant struct{ *System }

// BeforeDrain lets last messages and Downs arrive before other nodes count this one as lost.
func (s tenant) BeforeDrain(ctx context.Context) {
	ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), noticeTimeout)
	defer cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outboxes.undelivered = 0
	// What is late gets more time in AfterHandlers.
	_ = s.outboxes.flush(ctx, func(o *outbox) uint64 {
		if o.session.local() {
			return 0
		}
		return o.added
	})
}

// AfterHandlers waits for the messages that are queued now, and then a little for
// those that they cause. Actors may never fall silent, so it cannot wait for that.
func (s tenant) AfterHandlers(ctx context.Context) error {
	defer s.endPolling()
	// An actor that shuts its node down must neither wait for itself nor lose its context.
	caller, _ := ctx.Value(owner{}).(*cell)
	left := s.awaitBacklogs(ctx, caller)
	if left == 0 {
		ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), sched.CloseGrace)
		defer cancel()
		for pause := time.Millisecond; len(s.backlogs(caller)) > 0 && sched.Sleep(ctx, pause) == nil; {
			pause = min(2*pause, minPause)
		}
	}
	s.cells.stopAll(caller)
	if left == 0 {
		left = s.awaitBacklogs(ctx, caller)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if left += s.outboxes.undelivered; left > 0 {
		return fmt.Errorf("shutdown left %d messages to actors as dead letters", left)
	}
	return nil
}

// awaitBacklogs waits until the present backlogs are gone or have stalled, and returns how many messages are left.
func (s tenant) awaitBacklogs(ctx context.Context, except *cell) uint64 {
	backlogs := s.backlogs(except)
	least, progress := ^uint64(0), time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, minPause) {
		var left uint64
		s.mu.Lock()
		backlogs = slices.DeleteFunc(backlogs, func(backlog func() uint64) bool {
			n := backlog()
			left += n
			return n == 0
		})
		s.mu.Unlock()
		if left < least {
			least, progress = left, time.Now()
		}
		if left == 0 || time.Since(progress) >= stallLimit || sched.Sleep(ctx, pause) != nil {
			return left
		}
	}
}

// backlogs returns, for each mailbox and each queue to another node, a count of
// what is left of its present contents. Those need the system's lock.
func (s tenant) backlogs(except *cell) (backlogs []func() uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.cells.byKey {
		if mark, working := c.progress(); working && c != except {
			backlogs = append(backlogs, func() uint64 {
				if _, working := c.progress(); !working {
					return 0
				}
				return mark - min(mark, c.taken.Load())
			})
		}
	}
	for _, o := range s.outboxes.byActor {
		if mark := o.added; !o.session.local() {
			backlogs = append(backlogs, func() uint64 { return mark - min(mark, o.settled) })
		}
	}
	return backlogs
}

// progress returns how many items an actor has ever got, and whether it may still be at work on them.
func (c *cell) progress() (added uint64, working bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.added, c.ctx != nil && c.added > 0 && !c.idle && !c.gone && c.stopped == nil
}
