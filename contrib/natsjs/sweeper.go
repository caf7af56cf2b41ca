package natsjs

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/internal/events"
)

// leaseSlack is how long the server has to notice that a lease has ended.
const leaseSlack = 500 * time.Millisecond

// A sweeper lets a reader of dead letters find those that no worker is left to make: the
// events whose last try has killed their worker. The server only delivers them again.
// Its zero value has yet to find the queue without workers.
type sweeper struct {
	due       time.Time // when the last worker's leases have ended
	delivered uint64    // the consumer's count of deliveries, unless somebody else has pulled
	left      int       // how many events it has yet to see
}

// sweep goes once through the unacknowledged events of a queue without workers. Each
// call takes one batch, so that the reader is not held up, and returns how soon to call again.
func (s *sweeper) sweep(ctx context.Context, q *queue) (time.Duration, error) {
	consumer, err := q.peek(ctx, q.eventStream(), workConsumer(q.record.ID))
	switch {
	case err != nil, consumer.NumAckPending == 0, q.staffed(ctx, q.record.ID):
		*s = sweeper{}
	case s.due.IsZero(), consumer.Delivered.Consumer != s.delivered:
		*s = sweeper{time.Now().Add(consumer.Config.AckWait + leaseSlack), consumer.Delivered.Consumer, consumer.NumAckPending}
	case s.left > 0 && isDue(s.due):
		if err = s.takeBatch(ctx, q, consumer); err != nil {
			*s = sweeper{}
		}
	}
	switch {
	case limitBehind(err) != "", errors.Is(err, errCrowded), errors.Is(err, errNoConsumer):
		return auditInterval, nil // The reader goes on, which is what makes room for dead letters.
	case s.left > 0:
		return min(time.Until(s.due), auditInterval), nil
	}
	return auditInterval, err
}

// takeBatch buries the events that have no try left. It gives the others back, and
// they go behind those that wait for redelivery.
func (s *sweeper) takeBatch(ctx context.Context, q *queue, consumer *jetstream.ConsumerInfo) error {
	got, more, err := q.fetch(ctx, consumer, s.left, 0)
	if err != nil {
		return err
	}
	if s.left, s.delivered = s.left-len(got), s.delivered+uint64(len(got)); !more {
		s.left = 0
	}
	cs, lost := newClaims(q, &events.Queue{Name: q.name, Tries: q.record.Tries}, consumer), false
	cs.arrived = got
	if err = cs.sort(ctx, func(c *claim) { cs.giveBack(c, 0) }, func(string) { lost = true }); err == nil && lost {
		err = q.passLoss(ctx)
	}
	if err != nil {
		return err
	}
	return cs.settle(ctx)
}
