package pubsub

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Queue makes the subscription a worker of the work queue with that name, which has up to
// 200 bytes. Each of the queue's events goes to one worker, and must be acknowledged with
// [Event.Ack], even under [BestEffort]. Any component that may subscribe can be a worker, named or not.
//
// The first worker makes the queue. It then collects events, with or without workers, until
// [Client.DeleteQueue]. A later worker gets FailedPrecondition unless it has the same topic,
// type, filter and [SkipOtherTypes]. It needs the same [Tries] and [AckWithin] too, but sets
// them anew if no other worker is connected. A worker ends with its client. A [Loss] is
// reported to one worker.
//
// An event uses up a try if it is chosen and then refused, is not acknowledged in time, or
// its worker unsubscribes, closes, crashes or loses its connection. It then goes to another
// worker. It returns to the same one only if no other is connected, or none has taken it within
// the time of AckWithin. After its last try it is logged, and kept for [DeadLetters]. Events
// are handed out oldest first, but may be finished in any order, and more than once.
//
// Once two of its workers have left or crashed during its tries, an event waits for a worker that has
// connected since the first of them did so, for the time of AckWithin but at most 30 seconds. A rolling
// restart thus interrupts a long job at most twice. A worker that stops should close without refusing its event.
//
// Events use up no try while they wait in a pool. A worker takes ahead only what it gets through in
// about 50 ms and two round trips, at the pace that it had when it last ran out. It gives unchosen events
// back when another worker has none. One whose pool is not [FIFO] fills its pool so as to have a choice. So does
// one that has called [Subscription.ChooseFunc], though its first call may find only the oldest event. To divide
// events by kind, give each kind a queue with a [Filter]: workers' rules can end in [ErrPoolFull] for all.
//
// A worker can crash before the queue hears what it has chosen. All its events then go first, in
// groups of up to 128, and use up no try. Those that meet a second crash, or that one more could make
// dead letters, go singly to waiting workers, which takes a round trip each. If such an event is there
// at another crash, the earlier ones count as its tries too, and the events that waited beside it lose none.
// So an event that kills its workers becomes a dead letter after it has killed Tries of them. It can
// kill one more with Tries(1), or if its last worker had other events at the time. With fewer than three
// tries all go singly, so a small [Pool] shortens the recovery from a fast worker's crash.
//
// An event that is handed out again is marked Redelivered if it may have been chosen, and so is
// every dead letter. Only its first copy can lack the mark. That copy can still be the later to be
// chosen, if its worker has stood still or been cut off, and has yet to learn that it has lost the event.
//
// If a worker cannot decode an event, it refuses it, and Choose returns a Loss with the Cause.
// With a dispatcher from before work queues, Subscribe fails with Unimplemented.
func Queue(name string) SubscribeOption {
	return subscribeOption(func(s *subscribing) { s.queues = append(s.queues, events.Queue{Name: name}) })
}

// DeadLetters subscribes to the events of the named [Queue] that have used up their tries,
// including those from before. It needs the queue's topic and type, takes no filter, and
// may come before the queue's first worker.
//
// A dead letter is kept until it is acknowledged, with no limit on time or tries. Several
// such subscriptions share the dead letters as workers would. One that cannot be decoded is
// reported, and stays for a later subscription.
//
// Dead letters take no room from the queue's events. They have a backlog of their own within
// [Limits], where each takes about 200 bytes more than its value. When that is full, the oldest
// that are in no reader's pool are dropped. This is logged, and one reader gets a [Loss].
func DeadLetters(queue string) SubscribeOption {
	return subscribeOption(func(s *subscribing) { s.queues = append(s.queues, events.Queue{Name: queue, Dead: true}) })
}

// Tries sets how many tries a [Queue] gives an event, from 1 to 1,000,000. The default is 5.
func Tries(tries int) SubscribeOption {
	return subscribeOption(func(s *subscribing) { s.tries = &tries })
}

// AckWithin sets how long a worker of a [Queue] has to acknowledge an event, from when it
// chooses it. The default is 30 seconds. The events of a worker whose whole process
// stands still are taken back after this time too, but not in under 2 seconds.
func AckWithin(limit time.Duration) SubscribeOption {
	return subscribeOption(func(s *subscribing) { s.ackTime = &limit })
}

// queueing gathers the options that concern queues, which may come in any order.
type queueing struct {
	queues  []events.Queue
	tries   *int
	ackTime *time.Duration
}

// joinQueue puts those options into the spec.
func (s *subscribing) joinQueue() error {
	switch {
	case len(s.queues) > 1:
		return rpc.Errorf(rpc.InvalidArgument, "a subscription takes only one Queue or DeadLetters")
	case len(s.queues) == 0 && (s.tries != nil || s.ackTime != nil):
		return rpc.Errorf(rpc.InvalidArgument, "Tries and AckWithin need a Queue")
	case len(s.queues) == 0:
		return nil
	}
	q := &s.queues[0]
	// No topic has white space, so these are not the default names of other subscriptions.
	name := "dead letters of " + q.Name
	if !q.Dead {
		name, q.Tries, q.AckTime = "queue "+q.Name, events.DefaultTries, events.DefaultAckTime
	}
	if s.tries != nil {
		q.Tries = *s.tries
	}
	if s.ackTime != nil {
		q.AckTime = *s.ackTime
	}
	if s.Queue = q; !s.named {
		s.Name = name
	}
	return nil
}

// Refuse gives the event back to its [Queue], and does not wait. The next try comes after a
// pause, which is 100 ms at first and doubles with each try, up to the time of [AckWithin].
// After Ack or Refuse, or once the event's time is over, it changes nothing.
//
// It fails only if the event is not from a Queue or [DeadLetters], with FailedPrecondition.
func (e Event[T]) Refuse() error {
	if e.inbox == nil {
		return events.ErrNoQueue
	}
	return e.inbox.Refuse(e.ticket)
}

// DeleteQueue discards the named [Queue] with its events and dead letters, and ends the
// subscriptions to them with [ErrClosed]. Any client may call it. It fails with NotFound if
// there is no such queue.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	if err := events.CheckQueueName(name); err != nil {
		return err
	}
	return c.backend().DeleteQueue(ctx, name)
}
