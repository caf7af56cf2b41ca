package natsjs

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
)

// A worker is the goroutine that fills the pool of a queue's worker, or of a reader of its dead
// letters. It goes in steps, each of which can be taken again after a failure.
type worker struct {
	client *client
	inbox  *events.Inbox
	queue  *queue
	id     uint64
	news   signal
	done   chan struct{} // closed once it has given its events back

	mu       sync.Mutex
	stopping bool
	barriers []*barrier

	// The rest is the goroutine's own.
	claims *claims
	lobby  lobby
	intake intake
	demand events.Demand
	// enrolment answers roll calls. The last one of its own was at called, and found it alone or not.
	enrolment  *nats.Subscription
	called     time.Time
	alone      bool
	reconnects uint64
	joined     time.Duration // when it connected, or last lost its events
	audited    time.Time     // when the next audit is due
	// tellBy is set while the pool has the queue's loss. gaps counts those, and told the ones that were chosen.
	tellBy     int64
	gaps, told uint64
	sweeper    sweeper
}

// newWorker joins a queue.
func newWorker(c *client, spec events.Spec) (*worker, error) {
	w := &worker{
		client: c, queue: &queue{store: c.store, name: spec.Queue.Name}, id: rand.Uint64() | 1,
		news: newSignal(), done: make(chan struct{}), reconnects: c.store.conn.Stats().Reconnects, joined: clock(),
	}
	w.inbox = events.NewInbox(spec, true, w.news.raise)
	err := c.store.retry(c.ctx, func(ctx context.Context) (err error) {
		if w.queue.record.ID == "" {
			w.inbox.Continued, err = w.queue.join(ctx, spec)
		}
		if err == nil {
			err = w.audit(ctx)
		}
		if errors.Is(err, events.ErrClosed) {
			w.queue.record.ID = "" // It has just been deleted, so the next attempt makes it.
		}
		return err
	})
	if err == nil && !spec.Queue.Dead {
		if w.enrolment, err = w.queue.enrol(); err == nil {
			_ = c.store.conn.FlushTimeout(requestTimeout) // After an outage, the library subscribes again.
		}
	}
	w.intake.more = true
	return w, withCode("subscribing", err)
}

func (w *worker) pool() *events.Inbox { return w.inbox }

func (w *worker) reconnected() { w.news.raise() }

func (w *worker) stopped() { <-w.done }

func (w *worker) stop(why error) {
	w.inbox.End(why)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopping = true
	w.news.raise()
}

func (w *worker) barrier() *barrier {
	b := new(barrier)
	w.mu.Lock()
	defer w.mu.Unlock()
	select {
	case <-w.done:
		b.reached.Set(struct{}{}, nil)
	default:
		w.barriers = append(w.barriers, b)
		w.news.raise()
	}
	return b
}

// release lets the first n callers of Flush go on. The caller holds w.mu.
func (w *worker) release(n int) {
	for _, b := range w.barriers[:n] {
		b.reached.Set(struct{}{}, nil)
	}
	w.barriers = slices.Delete(w.barriers, 0, n)
}

func (w *worker) run() {
	ctx, timer := w.client.ctx, time.NewTimer(0)
	w.queue.workers.Add(1)
	defer w.finish()
	for pause := firstPause; ; {
		var answers <-chan *nats.Msg
		if w.intake.standing != nil {
			answers = w.intake.standing.answers
		}
		select {
		case <-ctx.Done():
			return
		case m := <-answers:
			w.intake.standing.take(m)
		case <-w.news:
		case <-timer.C:
		}
		w.mu.Lock()
		stopped, flushes := w.stopping, len(w.barriers)
		w.mu.Unlock()
		var settled bool
		err := w.client.store.try(ctx, func(ctx context.Context) (err error) {
			if stopped {
				return w.leave(ctx)
			}
			settled, err = w.step(ctx, flushes > 0)
			return err
		})
		switch {
		case err == nil && stopped:
			return
		case err == nil && settled:
			w.mu.Lock()
			w.release(flushes)
			w.mu.Unlock()
			pause = firstPause
			timer.Reset(time.Until(w.due()))
		case err == nil:
			w.news.raise()
		case errors.Is(err, events.ErrClosed) || !isTransient(err):
			// The job comes first, so that a subscriber who hears of the end can subscribe again at once.
			why := withCode("working on the queue", err)
			_ = w.client.submit(job{do: func() error {
				w.client.forget(w, why)
				return nil
			}})
			w.stop(why)
			return
		default:
			w.audited = time.Time{}
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
			pause = min(2*pause, longestPause)
			w.news.raise()
		}
	}
}

func (w *worker) finish() {
	w.inbox.End(cmp.Or(context.Cause(w.client.ctx), events.ErrClosed))
	w.queue.workers.Add(-1)
	w.intake.abandon(w.client.store)
	if w.enrolment != nil {
		_ = w.enrolment.Unsubscribe() // It fails only if the subscription is gone.
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.release(len(w.barriers))
	close(w.done)
}

// due returns when there is next something to do, if nothing happens.
func (w *worker) due() time.Time {
	due := w.audited
	for _, t := range []time.Time{w.renewal(), w.lobby.due(w.unchosen()), w.intake.due()} {
		if !t.IsZero() && t.Before(due) {
			due = t
		}
	}
	return due
}

// renewal returns when the leases are to be renewed, or zero if there are none.
func (w *worker) renewal() time.Time {
	if len(w.claims.byID) == 0 {
		return time.Time{}
	}
	return w.claims.renewed.Add(w.claims.consumer.Config.AckWait / 3)
}

func isDue(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// step does all that is due, and reports whether that has left nothing to do. To flush, it
// makes sure that the server knows all that the subscriber has done, and has no more for it.
func (w *worker) step(ctx context.Context, flush bool) (settled bool, err error) {
	w.catchUp(ctx)
	if flush || !time.Now().Before(w.audited) {
		// An audit takes what is not acknowledged for lost, if the stream has dropped it.
		_ = w.claims.settle(ctx) // If this fails, the audit may find that the queue is gone.
		if err := w.audit(ctx); err != nil {
			return false, err
		}
		w.intake.stirred = true
	}
	cs := w.claims
	if err := cmp.Or(w.intake.collect(cs), w.sort(ctx), w.share(ctx)); err != nil {
		return false, err
	}
	if renew := isDue(w.renewal()); renew || flush {
		for _, c := range cs.byID {
			if c.chosen {
				cs.charge(c, events.Chosen, c.stake.alone)
			}
		}
		if renew {
			if err := cs.renew(ctx); err != nil {
				return false, err
			}
		}
	}
	if err := cmp.Or(w.lobby.admit(ctx, cs, w.inbox, &w.demand), cs.settle(ctx)); err != nil {
		return false, err
	}
	return w.intake.pull(ctx, cs, w.lobby.wanted(w.demand, cs), flush)
}

// catchUp takes in what the subscriber has done, and empties its pool if the connection or the leases have ended.
func (w *worker) catchUp(ctx context.Context) {
	if reconnects := w.queue.conn.Stats().Reconnects; reconnects != w.reconnects || w.claims.lapsed() {
		w.intake.withdraw(ctx, w.claims)
		if w.claims.lapsed() {
			w.claims.arrived = nil
		}
		w.reconnects, w.joined, w.audited = reconnects, clock(), time.Time{}
		w.inbox.Reset(false)
		w.lobby.empty(w.claims)
	}
	r, cs := w.inbox.TakeReport(), w.claims
	each := func(spans []events.Span, do func(*claim)) {
		for id := range ids(spans) {
			if c := cs.byID[id]; c != nil && !c.leaving {
				do(c)
			}
		}
	}
	each(r.Chosen, cs.choose)
	each(r.Returned, func(c *claim) { cs.giveBack(c, 0) })
	each(r.Refused, func(c *claim) { cs.fail(c, w.id, cs.rules.Pause(int(c.event.Try))) })
	each(r.Abandoned, func(c *claim) { c.history.Departures.Add(clock()) })
	each(slices.Concat(r.Failed, r.Abandoned), func(c *claim) {
		cs.keepLate(c)
		cs.fail(c, w.id, 0)
	})
	for id := range ids(r.Acked) {
		cs.acknowledge(id)
	}
	if len(r.Chosen)+len(r.Acked)+len(r.Refused) > 0 {
		w.intake.stirred = true
		w.lobby.stir()
	}
	if w.demand = r.Demand; r.ToldGaps != w.told {
		w.told, w.audited = r.ToldGaps, time.Time{}
	}
}

func ids(spans []events.Span) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, s := range spans {
			for id := s.First; id <= s.Last; id++ {
				if !yield(id) {
					return
				}
			}
		}
	}
}

// unchosen reports whether the worker has events that others could work on.
func (w *worker) unchosen() bool { return len(w.claims.byID) > w.claims.running }

func (w *worker) sort(ctx context.Context) error {
	return w.claims.sort(ctx, func(c *claim) { w.lobby.add(w.claims, c, w.shuns(ctx, &c.history)) }, func(typeName string) {
		w.inbox.Mistyped(typeName)
		w.inbox.Lose(events.Loss{Count: 1})
	})
}

// shuns reports whether an event is for a newcomer, or has just failed here.
func (w *worker) shuns(ctx context.Context, h *stored.History) bool {
	return !h.Departures.Newcomer(w.joined) && clock() < h.Departures.Until(w.claims.rules) ||
		h.Failer == w.id && time.Now().UnixNano() < h.Until && !w.isAlone(ctx)
}

// isAlone calls the roll, for which it has to stop answering itself.
func (w *worker) isAlone(ctx context.Context) bool {
	if time.Since(w.called) > events.Patience && w.enrolment.Unsubscribe() == nil {
		w.alone, w.called = !w.queue.staffed(ctx, w.queue.record.ID), time.Now()
		if enrolment, err := w.queue.enrol(); err == nil { // It fails only if the connection is closed.
			w.enrolment = enrolment
		}
	}
	return w.alone
}

// share gives unchosen events back if another worker is waiting. Only those have a pull standing.
func (w *worker) share(ctx context.Context) error {
	if !w.lobby.review(w.claims, w.unchosen()) || w.intake.flowing() {
		return nil
	}
	consumer, err := w.queue.peek(ctx, w.claims.consumer.Stream, w.claims.consumer.Name)
	if err != nil {
		return err
	}
	if consumer.NumWaiting > w.intake.pulls() {
		w.inbox.Recall()
		w.lobby.empty(w.claims)
		w.intake.yield()
		w.catchUp(ctx)
	}
	return nil
}

// audit finds out whether the queue is still there, and whether it has lost events.
func (w *worker) audit(ctx context.Context) (err error) {
	var s survey
	q, rules := w.queue, w.inbox.Spec().Queue
	told := w.tellBy != 0 && w.told == w.gaps
	if !rules.Dead {
		s, err = q.survey(ctx, w.tellBy, told)
	} else if err = q.amend(ctx, func(*stored.Queue) (bool, error) { return false, nil }); err == nil {
		if s.consumer, err = q.consumer(ctx, &q.record, true); err == nil {
			s.valid, err = w.sweeper.sweep(ctx, q)
		}
	}
	if err != nil {
		return err
	}
	if s.tellBy != 0 {
		w.tellBy, w.gaps = s.tellBy, w.gaps+1
		w.inbox.Lose(events.Loss{Unknown: true})
	} else if told {
		w.tellBy = 0
	}
	if w.claims == nil || w.claims.identity() != s.consumer.Config.Metadata[identityKey] {
		// A new consumer delivers again all that may not have been acknowledged.
		w.inbox.Reset(true)
		w.intake.abandon(q.store)
		w.claims, w.lobby, w.demand = newClaims(q, rules, s.consumer), lobby{}, events.Demand{}
		w.news.raise()
	}
	w.claims.consumer, w.audited = s.consumer, time.Now().Add(s.valid)
	return nil
}

// leave gives back all that the worker has, once its pool has ended.
func (w *worker) leave(ctx context.Context) error {
	if w.enrolment != nil {
		_ = w.enrolment.Unsubscribe() // It fails only if the subscription is gone.
	}
	w.intake.withdraw(ctx, w.claims)
	w.catchUp(ctx)
	if w.audited.IsZero() {
		if err := w.audit(ctx); err != nil {
			return err
		}
	}
	if err := w.claims.sort(ctx, func(c *claim) { w.claims.giveBack(c, 0) }, func(string) { w.inbox.Lose(events.Loss{Count: 1}) }); err != nil {
		return err
	}
	// That includes what was put into the pool as it ended.
	for _, c := range w.claims.byID {
		w.claims.giveBack(c, 0)
	}
	if err := w.claims.settle(ctx); err != nil || w.claims.rules.Dead {
		return err
	}
	if err := w.audit(ctx); err != nil || w.inbox.Untold() == (events.Loss{}) {
		return err
	}
	return w.queue.passLoss(ctx)
}
