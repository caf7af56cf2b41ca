package natsjs

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

const (
	// Publish waits while queueBytes of events are unsent.
	queueBytes = 4 << 20
	// The server stages a batch on disk, which costs more than a few single events do.
	smallestBatch = 16
	largestBatch  = 1000
	// An event of largeEvent bytes or more is not batched.
	largeEvent = 32 << 10
	// largeEventTimeout is how long a large event is offered to a queue that may be too small for it.
	largeEventTimeout = time.Minute
)

// size is about the memory that the job's event takes.
func (j job) size() int {
	if j.event == nil {
		return 0
	}
	return len(j.event.Subject) + len(j.event.Data) + 200
}

// batchLength returns how many of the first jobs are done together.
func batchLength(jobs []job) int {
	n := 0
	for n < min(len(jobs), largestBatch) && jobs[n].event != nil && jobs[n].size() < largeEvent {
		n++
	}
	return max(n, min(len(jobs), 1))
}

func (c *client) Publish(ctx context.Context, p events.Publication, wait bool) error {
	data, err := stored.EventCodec().Marshal(stored.Event{Publisher: c.name, Type: p.Type, Priority: p.Priority, Time: p.Time, Data: p.Data})
	c.mu.Lock()
	for err == nil && c.refusal == nil && c.unsent >= queueBytes {
		err = c.room.Wait(ctx, &c.mu, "room in the queue of events")
	}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	j := job{event: &nats.Msg{Subject: c.store.topicSubject(p.Topic), Data: data}}
	if wait {
		return c.await(ctx, j)
	}
	return c.submit(j)
}

func (c *client) publish(jobs []job) {
	if !c.member && c.Join == pubsub.JoinBySubscribing {
		c.finish(jobs, events.ErrSubscribeFirst)
		return
	}
	c.member = true
	c.touch()
	for len(jobs) > 0 {
		n, err := c.storeOnce(jobs)
		c.finish(jobs[:n], withCode("publishing", err))
		jobs = jobs[n:]
	}
}
