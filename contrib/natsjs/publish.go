package natsjs

import (
	"context"
	"crypto/rand"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// queueBytes of events make Publish wait.
	queueBytes = 4 << 20
	// The server stages a batch on disk, which costs more than a few single events do.
	smallestBatch = 16
	largestBatch  = 1000
	// largeEvent and more goes alone, so that being too large fails no other event.
	largeEvent = 32 << 10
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
	if n < smallestBatch {
		return min(len(jobs), 1)
	}
	return n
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
		c.finish(jobs, rpc.Errorf(rpc.FailedPrecondition, "%w: it must subscribe before it publishes", events.ErrNotJoined))
		return
	}
	c.member = true
	c.touch()
	c.finish(jobs, coded("publishing", c.storeOnce(jobs)))
}

// storeOnce stores all the events or none. A client has one batch in flight, which
// keeps its order when it must send again. The server knows a repeat by its ID.
func (c *client) storeOnce(jobs []job) error {
	c.batches++
	id := c.id + strconv.FormatUint(c.batches, 36)
	var firstSent time.Time
	return c.store.retry(c.ctx, func(ctx context.Context) error {
		if firstSent.IsZero() {
			firstSent = time.Now()
		} else if time.Since(firstSent) > c.store.events.CachedInfo().Config.Duplicates/2 {
			return rpc.Errorf(rpc.Unavailable, "the event may have been published: the server did not answer, and might no longer know it for a repeat")
		}
		return c.store.send(ctx, id, jobs)
	})
}

func (s *store) send(ctx context.Context, id string, jobs []job) error {
	last := jobs[len(jobs)-1].event
	if len(jobs) > 1 {
		attempt := []string{rand.Text()}
		for i, j := range jobs {
			j.event.Header = nats.Header{"Nats-Batch-Id": attempt, "Nats-Batch-Sequence": {strconv.Itoa(i + 1)}}
			if j.event == last {
				last.Header.Set("Nats-Batch-Commit", "1")
			} else if err := s.conn.PublishMsg(j.event); err != nil {
				return err
			}
		}
	}
	_, err := s.js.PublishMsg(ctx, last, jetstream.WithMsgID(id), jetstream.WithRetryAttempts(0))
	if answered(err, batchIsDuplicate) {
		return nil
	}
	return err
}
