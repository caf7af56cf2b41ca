package natsjs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

const (
	// A lease is how long the server leaves an event with a worker that says nothing.
	shortestLease = 2 * time.Second
	longestLease  = 5 * time.Second
	// rollCallTime is how long a worker has to answer. One that takes longer is still there.
	rollCallTime = 250 * time.Millisecond
	// manyPulls is how many workers can wait at once.
	manyPulls = 1 << 16
	// baseKey is where a consumer's metadata has the Base that it was made for.
	baseKey = "rpcgen.base"
)

// A queue is one subscriber's view of a work queue on the server.
type queue struct {
	*store
	name   string
	stream jetstream.Stream // of all the queues
	record stored.Queue     // as last seen
}

func (s *store) openQueues(ctx context.Context) (jetstream.Stream, error) {
	// Acknowledging removes a dead letter. The records have no consumer, so they stay.
	config := jetstream.StreamConfig{Name: s.queueStream(), Subjects: []string{s.subject("queue", ">")}, Retention: jetstream.WorkQueuePolicy}
	return s.openRecords(ctx, config, &s.events.CachedInfo().Config)
}

// read returns the record on a subject and its revision, which are zero if there is none.
func read[T any](ctx context.Context, q *queue, subject string, codec wire.Codec[T]) (record T, revision uint64, err error) {
	m, err := q.stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return record, 0, nil
	} else if err != nil {
		return record, 0, err
	}
	if record, err = codec.Unmarshal(m.Data); err != nil {
		err = rpc.Errorf(rpc.DataLoss, "a record of queue %q, on the subject %s, is damaged", q.name, subject)
	}
	return record, m.Sequence, err
}

// update writes a record if change says so. It starts again if another client was quicker.
func update[T any](ctx context.Context, q *queue, subject string, codec wire.Codec[T], change func(*T) (bool, error)) (record T, revision uint64, err error) {
	for {
		if record, revision, err = read(ctx, q, subject, codec); err != nil {
			return record, 0, err
		}
		if changed, err := change(&record); err != nil || !changed {
			return record, revision, err
		}
		data, err := codec.Marshal(record)
		if err != nil {
			return record, 0, err
		}
		ack, err := q.js.Publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(revision), jetstream.WithRetryAttempts(0))
		if err == nil {
			return record, ack.Sequence, nil
		} else if !isConflict(err) && !answered(err, subjectNotReady) {
			return record, 0, err
		}
	}
}

// join makes the queue unless it is there. It reports whether a worker had come before.
func (q *queue) join(ctx context.Context, spec events.Spec) (continued bool, err error) {
	if q.stream, err = q.openQueues(ctx); err != nil {
		return false, err
	}
	q.record, _, err = update(ctx, q, q.queueSubject(q.name), stored.QueueCodec(), func(r *stored.Queue) (changed bool, _ error) {
		if r.Deleted {
			if err := q.discard(ctx, r.ID); err != nil {
				return false, err
			}
		}
		if changed = r.ID == "" || r.Deleted; changed {
			*r = stored.Queue{ID: rand.Text(), Home: identityOf(q.stream.CachedInfo()), Pattern: spec.Pattern, Type: spec.Type}
		}
		continued = r.Tries > 0
		defined := specOf(r)
		if err := spec.CheckJoin(defined, false); err != nil || spec.Queue.Dead {
			return changed, err
		}
		if err := spec.CheckJoin(defined, true); err == nil && continued || err != nil && q.staffed(ctx, r.ID) {
			return false, err
		}
		if !continued {
			info, err := q.events.Info(ctx)
			if err != nil {
				return false, err
			}
			r.Stream, r.Checked = identityOf(info), info.State.LastSeq
		}
		r.Filter, r.SkipOtherTypes, r.Tries, r.AckTime = spec.Filter, spec.SkipOtherTypes, spec.Queue.Tries, spec.Queue.AckTime
		return true, nil
	})
	return continued, err
}

func specOf(r *stored.Queue) *events.Spec {
	return &events.Spec{
		Pattern: r.Pattern, Type: r.Type, Filter: r.Filter, SkipOtherTypes: r.SkipOtherTypes,
		Queue: &events.Queue{Dead: r.Tries == 0, Tries: r.Tries, AckTime: r.AckTime},
	}
}

// amend is update for the record of a queue that the subscriber has joined. It fails if the queue has been deleted.
func (q *queue) amend(ctx context.Context, change func(*stored.Queue) (bool, error)) error {
	record, _, err := update(ctx, q, q.queueSubject(q.name), stored.QueueCodec(), func(r *stored.Queue) (bool, error) {
		if r.ID == q.record.ID && !r.Deleted {
			return change(r)
		}
		if r.ID == "" {
			stream, err := q.openQueues(ctx)
			if err != nil {
				return false, err
			}
			if home := identityOf(stream.CachedInfo()); home != q.record.Home {
				// The server has lost the record, and the dead letters with it.
				*r = q.record
				r.Home, r.Untold, r.TellBy = home, true, 0
				_, err := change(r)
				return true, err
			}
		}
		// This subscriber may have stored something after the deletion.
		return false, cmp.Or(q.discard(ctx, q.record.ID), (&events.Queue{Name: q.name}).Deleted())
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, refused := q.openQueues(ctx) // For the next attempt.
		return cmp.Or(refused, err)
	} else if err == nil {
		q.record = record
	}
	return err
}

// staffed reports whether a worker answers the roll call of the queue with that ID.
func (q *queue) staffed(ctx context.Context, id string) bool {
	ctx, cancel := context.WithTimeout(ctx, rollCallTime)
	defer cancel()
	_, err := q.conn.RequestWithContext(ctx, q.crewSubject(id), nil)
	return !errors.Is(err, nats.ErrNoResponders)
}

// enrol answers roll calls, as one of all the workers.
func (q *queue) enrol() (*nats.Subscription, error) {
	return q.conn.QueueSubscribe(q.crewSubject(q.record.ID), "crew", func(m *nats.Msg) { _ = m.Respond(nil) })
}

// consumer returns the state of the consumer that the workers share, or the readers of dead
// letters. It makes one if there is none that fits the record.
func (q *queue) consumer(ctx context.Context, r *stored.Queue, dead bool) (*jetstream.ConsumerInfo, error) {
	stream, config := q.events, jetstream.ConsumerConfig{
		Durable: workConsumer(r.ID), FilterSubject: q.topicSubject(r.Pattern),
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.Checked + 1,
		AckWait: min(max(r.AckTime, shortestLease), longestLease), Metadata: map[string]string{baseKey: strconv.FormatUint(r.Base, 10)},
	}
	if dead {
		stream, config = q.stream, jetstream.ConsumerConfig{Durable: deadConsumer(r.ID), FilterSubject: q.deadSubjects(r.ID), AckWait: longestLease, Metadata: map[string]string{}}
	}
	found, err := stream.Consumer(ctx, config.Durable)
	if err == nil {
		have := found.CachedInfo().Config
		switch base, _ := strconv.ParseUint(have.Metadata[baseKey], 10, 64); {
		case !dead && base < r.Base:
			err = cmp.Or(stream.DeleteConsumer(ctx, config.Durable), error(jetstream.ErrConsumerNotFound))
		case have.AckWait != config.AckWait:
			have.AckWait = config.AckWait
			found, err = stream.UpdateConsumer(ctx, have)
		}
	}
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		config.Metadata[identityKey], config.MaxWaiting, config.MaxAckPending = rand.Text(), manyPulls, events.MaxPool
		if found, err = q.feeds.create(ctx, stream, config); answered(err, tooManyPending) {
			config.MaxAckPending = 0 // The server picks what its limit allows.
			found, err = q.feeds.create(ctx, stream, config)
		}
		if errors.Is(err, jetstream.ErrConsumerExists) {
			found, err = stream.Consumer(ctx, config.Durable)
		}
	}
	if err == nil {
		return found.CachedInfo(), nil
	}
	if !isTransient(err) {
		// The server cannot make a consumer while DeleteQueue is removing its files.
		if now, _, unread := read(ctx, q, q.queueSubject(q.name), stored.QueueCodec()); unread == nil && (now.Deleted || now.ID != r.ID) {
			err = (&events.Queue{Name: q.name}).Deleted()
		}
	}
	return nil, err
}

// errNoConsumer leads to an audit, as the server's own error would not.
var errNoConsumer = errors.New("the queue has no consumer")

// peek returns the state of a consumer. It makes none, because the queue may have been deleted.
func (q *queue) peek(ctx context.Context, stream, name string) (*jetstream.ConsumerInfo, error) {
	found, err := q.js.Consumer(ctx, stream, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, errNoConsumer
	} else if err != nil {
		return nil, err
	}
	return found.CachedInfo(), nil
}

// uncounted reports whether a consumer with nothing pending had yet to count a stored event. The server
// answers the publisher first, and until it has counted turns away a fetch that will not wait.
func (q *queue) uncounted(ctx context.Context, consumer *jetstream.ConsumerInfo) bool {
	if consumer.NumPending > 0 {
		return false
	}
	stream := q.events
	if consumer.Stream == q.queueStream() {
		stream = q.stream
	}
	m, err := stream.GetMsg(ctx, consumer.Delivered.Stream+1, jetstream.WithGetMsgSubject(consumer.Config.FilterSubject))
	return err == nil && m.Time.Before(consumer.TimeStamp)
}

// delete marks the record first, so that the next client finishes what a crash interrupts.
func (q *queue) delete(ctx context.Context, found *bool) (err error) {
	if q.stream, err = q.js.Stream(ctx, q.queueStream()); errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	subject := q.queueSubject(q.name)
	r, revision, err := update(ctx, q, subject, stored.QueueCodec(), func(r *stored.Queue) (bool, error) {
		live := r.ID != "" && !r.Deleted
		r.Deleted, *found = true, *found || live
		return live, nil
	})
	record := []jetstream.StreamPurgeOpt{jetstream.WithPurgeSubject(subject)}
	switch {
	case limitBehind(err) != "": // There is no room for the mark, and deleting is how to make some.
	case err != nil, revision == 0:
		return err
	default:
		record = append(record, jetstream.WithPurgeSequence(revision+1))
	}
	if err := q.discard(ctx, r.ID); err != nil {
		return err
	}
	return q.stream.Purge(ctx, record...)
}

// discard removes all that the queue with that ID has stored, but its record.
func (q *queue) discard(ctx context.Context, id string) error {
	for _, err := range []error{q.events.DeleteConsumer(ctx, workConsumer(id)), q.stream.DeleteConsumer(ctx, deadConsumer(id))} {
		if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
	}
	return q.stream.Purge(ctx, jetstream.WithPurgeSubject(q.subject("queue", id+".>")))
}
