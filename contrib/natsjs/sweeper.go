package natsjs

import (
	"context"
	"errors"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
)

// A sweeper lets a reader of dead letters find those that no worker is left to make: the
// events whose last try has killed their worker. The server only delivers them again.
type sweeper struct {
	// delivered is the consumer's count of deliveries, which has not changed since that time.
	delivered uint64
	since     time.Time
	swept     bool
}

// sweep takes the unacknowledged events of a queue without workers, once their leases have ended.
// It buries those with no try left, and gives the others back.
func (s *sweeper) sweep(ctx context.Context, q *queue) error {
	if q.record.Tries == 0 {
		return nil
	}
	consumer, err := q.consumer(ctx, &q.record, false)
	if err != nil || consumer.NumAckPending == 0 {
		return err
	}
	if consumer.Delivered.Consumer != s.delivered || q.staffed(ctx, q.record.ID) {
		*s = sweeper{delivered: consumer.Delivered.Consumer, since: time.Now()}
	}
	if s.swept || time.Since(s.since) < consumer.Config.AckWait {
		return nil
	}
	cs := newClaims(q, &events.Queue{Name: q.name, Tries: q.record.Tries}, consumer)
	lost := false
	// What is given back goes behind the others that wait for redelivery.
	for left, more := consumer.NumAckPending, true; left > 0 && more; {
		if cs.arrived, more, err = q.fetch(ctx, consumer, left); errors.Is(err, errCrowded) {
			break
		} else if err != nil {
			return err
		}
		left, s.delivered = left-len(cs.arrived), s.delivered+uint64(len(cs.arrived))
		err := cs.sort(ctx, func(c *claim) { cs.giveBack(c, 0) }, func(string) { lost = true })
		if err == nil && lost {
			err = q.passLoss(ctx)
		}
		if err != nil {
			return err
		}
		if err := cs.settle(ctx); err != nil {
			return err
		}
	}
	s.swept = true
	return nil
}
