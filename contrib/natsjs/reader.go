package natsjs

import (
	"context"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// A reader audits its place in the stream this often, and sooner after passing
// over sequence numbers, which may be other topics' or may have been dropped.
const (
	auditInterval = 2 * time.Second
	auditSoon     = 100 * time.Millisecond
)

// A reader is the goroutine that fills one subscription's pool.
type reader struct {
	client *client
	inbox  *events.Inbox
	ctx    context.Context
	cancel func()
	// acked says that the pool may have room, and suspect that it is time for an audit.
	acked, suspect signal

	// Only the reader's goroutine changes the ledger, except that saving takes in acknowledgements.
	mu     sync.Mutex
	ledger ledger
	// next is the event that the pool has no room for, if any. It is held in the ledger.
	next *events.Event
	// barriers ascend by goal.
	barriers []*barrier

	// The rest is the goroutine's own.
	feed       *feed
	failing    bool      // the last audit failed
	refused    time.Time // since when the server has refused a feed
	reserved   int       // of the budget, for the present audit
	timer      *time.Timer
	due        time.Time // of the timer
	progress   time.Time // when the feed last gave a message, or opened
	reconnects uint64
	// missed is the number up to which events came while a best-effort subscriber was away.
	missed uint64
}

// A barrier lets Flush wait until the reader has got to the sequence number goal. That is
// endless until the next audit finds the end of the stream.
type barrier struct {
	goal    uint64
	reached sched.Cell[struct{}]
}

func newReader(c *client, spec events.Spec, place stored.Subscription) *reader {
	r := &reader{client: c, acked: newSignal(), suspect: newSignal(), timer: time.NewTimer(auditInterval), reconnects: c.store.conn.Stats().Reconnects}
	r.ctx, r.cancel = context.WithCancel(c.ctx)
	r.inbox = events.NewInbox(spec, c.kept(), func() {
		r.acked.raise()
		r.changed()
	})
	r.inbox.Lose(place.Untold)
	place.Untold = events.Loss{}
	r.ledger = newLedger(place)
	return r
}

// changed has the subscription's place saved soon.
func (r *reader) changed() {
	if r.client.kept() {
		r.client.unsaved.raise()
	}
}

// stop ends the pool. The reader's place stays as it is from then on.
func (r *reader) stop(why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancel()
	r.inbox.End(why)
	for _, b := range r.barriers {
		b.reached.Set(struct{}{}, nil)
	}
	r.barriers = nil
}

func (r *reader) pool() *events.Inbox { return r.inbox }
func (r *reader) reconnected()        { r.suspect.raise() }
func (r *reader) stopped()            {}

func (r *reader) barrier() *barrier {
	b := &barrier{goal: endless}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		b.reached.Set(struct{}{}, nil)
		return b
	}
	r.barriers = append(r.barriers, b)
	r.suspect.raise()
	return b
}

func (r *reader) place() stored.Subscription {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.takeAcks()
	place, untold := r.ledger.place(), r.inbox.Untold()
	place.Untold = events.Loss{Count: place.Untold.Count + untold.Count, Unknown: untold.Unknown}
	return place
}

func (r *reader) takeAcks() {
	acks, _, _ := r.inbox.TakeAcks()
	for _, ids := range acks {
		r.ledger.acknowledge(ids)
	}
}

func (r *reader) run() {
	for {
		var arrivals <-chan *arrival
		var failed <-chan struct{}
		if hasRoom := r.settle(); r.feed != nil {
			if failed = r.feed.ctx.Done(); hasRoom {
				arrivals = r.feed.arrivals
			}
		} else if hasRoom {
			r.auditWithin(auditSoon)
		}
		select {
		case <-r.ctx.Done():
			return
		case m := <-arrivals:
			r.feed.noteTaken()
			r.receive(m)
		case <-failed:
			r.closeFeed()
		case <-r.acked:
		case <-r.suspect:
			r.auditOrStop()
		case <-r.timer.C:
			r.auditOrStop()
		}
	}
}

// settle takes acknowledgements, fills the room that they make and releases
// barriers. It reports whether the reader can read on.
func (r *reader) settle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.takeAcks()
	l := &r.ledger
	if r.next != nil && r.ctx.Err() == nil && l.count <= r.inbox.Spec().PoolSize && l.bytes-len(r.next.Data) < events.PoolBytes {
		r.inbox.Put(*r.next)
		l.Offered = max(l.Offered, max(r.next.ID, l.base)-l.base)
		r.next = nil
	}
	for len(r.barriers) > 0 {
		b := r.barriers[0]
		if b.goal == endless || r.next == nil && l.cursor < b.goal {
			break
		}
		if l.Checked < min(l.cursor, b.goal) {
			if !r.failing {
				r.auditWithin(0)
			}
			break
		}
		b.reached.Set(struct{}{}, nil)
		r.barriers = r.barriers[1:]
	}
	return r.next == nil
}

func (r *reader) closeFeed() {
	if r.feed != nil {
		r.feed.close()
		r.feed = nil
	}
}

func (r *reader) auditWithin(d time.Duration) {
	if due := time.Now().Add(d); due.Before(r.due) {
		r.due = due
		r.timer.Reset(d)
	}
}

func (r *reader) receive(m *arrival) {
	if r.client.store.conn.Stats().Reconnects != r.reconnects {
		r.closeFeed()
		return
	}
	r.progress = time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	l, seq := &r.ledger, m.mark.Sequence
	if seq <= l.cursor || r.ctx.Err() != nil {
		return
	}
	owed := l.pass(m.mark)
	if l.Checked < seq {
		r.auditWithin(auditSoon)
	}
	e, mine, readable := r.decode(m, seq, owed)
	switch {
	case !mine:
		return
	case !owed:
	case !readable || seq <= r.missed:
		r.inbox.Lose(events.Loss{Count: 1})
		r.changed()
	case r.client.kept():
		l.hold(e.ID, len(e.Data))
		r.next = &e
	default:
		r.inbox.Put(e)
	}
	l.previous = l.base + seq
}

// decode returns the event at seq, whether it is the subscription's, and whether the subscriber can read it.
func (r *reader) decode(m *arrival, seq uint64, owed bool) (e events.Event, mine, readable bool) {
	l := &r.ledger
	rule := l.rulesFrom(seq)[0]
	topic, err := r.client.store.topicOf(m.subject)
	if err != nil {
		return e, true, false
	}
	if !events.Match(rule.Pattern, topic) {
		return e, false, false
	}
	body, err := stored.EventCodec().Unmarshal(m.data)
	switch {
	case err != nil:
		return e, true, false
	case body.Type != l.Type && rule.SkipOtherTypes:
		return e, false, false
	case body.Type != l.Type:
		if owed {
			r.inbox.Mistyped(body.Type)
		}
		return e, true, false
	}
	return events.Event{
		ID: l.base + seq, Origin: &events.Origin{Topic: topic, Publisher: body.Publisher},
		Priority: body.Priority, Time: body.Time, Data: body.Data, Redelivered: seq <= l.Offered,
	}, rule.Filter.Match(body.Data), true
}
