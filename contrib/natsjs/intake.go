package natsjs

import (
	"context"
	"errors"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
)

// yieldTime is the start that a worker gives others on the events that it has given back for them.
const yieldTime = events.Patience / 5

// An intake asks the server for a worker's events. A pull stands there only while the subscriber
// waits, and is for one event. All else is fetched, so a busy worker takes nothing from an idle one.
type intake struct {
	standing *pull
	reserved int       // of the budget, for standing
	overdue  time.Time // when standing has gone astray
	// more says that the server probably has events, and stirred that it is time to look.
	more, stirred bool
	fetched       time.Time // when a fetch last left events behind
	yielded       time.Time // until when it asks for nothing
}

func (in *intake) pulls() int {
	if in.standing == nil {
		return 0
	}
	return 1
}

// flowing reports whether the server has just had more events than were wanted, so that no worker can be waiting.
func (in *intake) flowing() bool { return time.Since(in.fetched) < events.Patience }

func (in *intake) yield() { in.yielded = time.Now().Add(yieldTime) }

// due returns when there is next something to do, or zero.
func (in *intake) due() time.Time {
	if in.standing != nil {
		return in.overdue
	}
	return in.yielded
}

// collect takes the outcome of the standing pull, if it has ended.
func (in *intake) collect(cs *claims) error {
	p := in.standing
	if p == nil {
		return nil
	}
	if p.poll(); !p.ended && !isDue(in.overdue) {
		return nil
	}
	cs.arrived, in.more = append(cs.arrived, p.got...), p.tooLarge || !p.ended
	for _, m := range p.got {
		// The server does not count the events that wait for redelivery.
		metadata, err := m.Metadata()
		in.more = err != nil || metadata.NumPending > 0 || metadata.NumDelivered > 1
	}
	in.abandon(cs.queue.store)
	return p.err
}

// withdraw ends the standing pull in good order.
func (in *intake) withdraw(ctx context.Context, cs *claims) {
	if in.standing != nil {
		in.standing.withdraw(ctx, cs.queue.conn)
		_ = in.collect(cs) // What has ended this pull will end the next.
	}
	in.more = true
}

// abandon forgets the standing pull.
func (in *intake) abandon(s *store) {
	if in.standing != nil {
		_ = in.standing.subscription.Unsubscribe() // It fails only if the subscription is gone.
		s.budget.standing.Release(int64(in.reserved))
		in.standing = nil
	}
}

// pull asks for what is wanted, and reports whether nothing has come. To flush, it fetches in any case.
func (in *intake) pull(ctx context.Context, cs *claims, wanted events.Demand, flush bool) (settled bool, err error) {
	s := cs.queue.store
	if flush || isDue(in.yielded) {
		in.yielded = time.Time{}
	}
	if wanted.Room > 0 {
		// Otherwise a strict filter would cost a round trip for each event that it rejects.
		wanted.Room, cs.skipped = wanted.Room+cs.skipped, 0
	}
	if limit := cs.consumer.Config.MaxAckPending; limit > 0 {
		wanted.Room = min(wanted.Room, limit-len(cs.byID))
	}
	if wanted.Room <= 0 || !in.yielded.IsZero() {
		return true, nil
	}
	if flush || in.standing == nil && (in.more || in.stirred && wanted.Waiting == 0) {
		var wait time.Duration
		if flush && cs.queue.uncounted(ctx, cs.consumer) {
			wait = fetchTime
		}
		got, more, err := s.fetch(ctx, cs.consumer, wanted.Room, wait)
		cs.arrived, in.more, in.stirred = append(cs.arrived, got...), more, false
		if more {
			in.fetched = time.Now()
		}
		if err != nil && (flush || !errors.Is(err, errCrowded)) {
			return false, err
		}
		// The answer to the fetch has come after whatever the standing pull was sent before it.
		if err := in.collect(cs); err != nil || len(cs.arrived) > 0 || in.more {
			return false, err
		}
	}
	if wanted.Waiting > 0 && in.standing == nil {
		in.reserved, in.overdue = s.budget.stand(s.feeds.count()+int(s.workers.Load())), time.Now().Add(auditInterval+requestTimeout)
		if in.standing, err = s.startPull(cs.consumer, pullRequest{Batch: 1, MaxBytes: max(in.reserved, 1), Expires: auditInterval}); err != nil {
			s.budget.standing.Release(int64(in.reserved))
		}
	}
	return err == nil, err
}
