package natsjs

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
)

const (
	// tellTime is how long a worker has to choose a loss before another reports it too.
	tellTime = 10 * time.Second
	// baseStep is more than any stream's last sequence number.
	baseStep = 1 << 48
)

// A survey is the outcome of comparing a queue with the stream of events.
type survey struct {
	consumer *jetstream.ConsumerInfo
	// tellBy is the record's TellBy if this worker is to report a loss, and otherwise zero.
	tellBy int64
	// valid is how soon the next survey must come, to tell what is acknowledged from what is dropped.
	valid time.Duration
}

// survey moves the record's Checked up to the consumer's floor. The server raises that floor over
// the events that it drops too, so a loss shows only as a stream that starts after Checked.
// A worker that has a loss in its pool passes its tellBy, and told once it has been chosen.
func (q *queue) survey(ctx context.Context, tellBy int64, told bool) (s survey, err error) {
	var checked uint64
	err = q.amend(ctx, func(r *stored.Queue) (bool, error) {
		before := *r
		info, err := q.events.Info(ctx)
		if err != nil {
			return false, err
		}
		if checked = r.Checked; told && r.TellBy == tellBy {
			r.Untold, r.TellBy = false, 0
		}
		lost := false
		if replaced := identityOf(info) != r.Stream; replaced || info.State.LastSeq < r.Checked && info.Config.Replicas == 1 {
			if r.Checked = info.State.LastSeq; replaced {
				r.Checked = 0
			}
			lost, r.Stream, r.Base = true, identityOf(info), r.Base+baseStep
		}
		if s.consumer, err = q.consumer(ctx, r, false); err != nil {
			return false, err
		}
		if err := q.noteWitness(ctx, r, s.consumer); err != nil {
			return false, err
		}
		floor := s.consumer.AckFloor.Stream
		if c := s.consumer; c.NumAckPending == 0 && c.NumPending == 0 && max(floor, r.Checked) < info.State.LastSeq && !q.uncounted(ctx, c) {
			floor = info.State.LastSeq
		}
		if floor = min(floor, info.State.LastSeq); floor > r.Checked {
			if info, err = q.events.Info(ctx); err != nil {
				return false, err
			}
		}
		if first := info.State.FirstSeq; first > r.Checked+1 {
			lost, r.Checked = true, first-1
		}
		r.Checked, s.tellBy, s.valid = max(r.Checked, floor), 0, turnover(info)
		if now := info.TimeStamp; lost || r.Untold && r.TellBy < now.UnixNano() {
			s.tellBy = now.Add(tellTime).UnixNano()
			r.Untold, r.TellBy = true, s.tellBy
		}
		return r.Checked != before.Checked || r.TellBy != before.TellBy || r.Witness != before.Witness, nil
	})
	if r := &q.record; err == nil && pageOf(r.Base+r.Checked+1) > pageOf(r.Base+checked+1) {
		_ = q.dropPages(ctx, pageOf(r.Base+r.Checked+1)) // The next time takes what is left.
	}
	return s, err
}

// noteWitness has the events so far marked as repeats if their deliveries may have been forgotten. A new
// consumer knows of none, and a lone server that is killed has yet to store the latest.
func (q *queue) noteWitness(ctx context.Context, r *stored.Queue, consumer *jetstream.ConsumerInfo) error {
	witness := consumer.Config.Metadata[identityKey]
	if q.conn.ConnectedClusterName() == "" {
		witness += " " + q.conn.ConnectedServerId()
	}
	if r.Witness != witness && r.Witness != "" {
		info, err := q.events.Info(ctx)
		if err != nil {
			return err
		}
		r.Repeats = r.Base + info.State.LastSeq
	}
	r.Witness = witness
	return nil
}

// turnover returns a small part of the time that an event stays in the stream.
func turnover(info *jetstream.StreamInfo) time.Duration {
	stay := info.Config.MaxAge
	if info.State.Msgs > 0 {
		stay = info.TimeStamp.Sub(info.State.FirstTime)
	} else if stay == 0 {
		return auditInterval
	}
	return min(max(stay/4, auditSoon), auditInterval)
}

// passLoss is for a worker that ends. It leaves a loss that it has not reported to the others.
func (q *queue) passLoss(ctx context.Context) error {
	return q.amend(ctx, func(r *stored.Queue) (bool, error) {
		r.Untold, r.TellBy = true, 0
		return true, nil
	})
}
