package events

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Loss counts the events that a subscriber will never get.
type Loss struct {
	Count uint64
	// Unknown is true if there may be more than Count.
	Unknown bool
}

// A Span is the IDs from First to Last.
type Span struct{ First, Last uint64 }

// An Inbox is a subscriber's pool. A back end fills it, and the subscriber
// chooses and acknowledges. Its methods may be called from anywhere.
type Inbox struct {
	// Continued is set, before Subscribe returns, if an earlier client started the subscription.
	Continued bool

	spec  Spec
	kept  bool
	onAck func()

	mu        sync.Mutex
	changed   sched.Cond
	pool      pool
	loss      Loss   // not yet reported
	otherType string // of an event in loss
	told      uint64 // how many lost events have been reported
	// These count the losses of unknown size: all of them, and those that were reported.
	gaps, toldGaps uint64
	acks           []Span
	due            bool // onAck has been called since TakeAcks
	end            error
	worker         *worker // nil outside a queue
}

// NewInbox returns an empty inbox.
//
// If kept is true, an event stays until it is acknowledged, and the back end must hold
// back the events that do not fit. Otherwise choosing an event frees its place, and a
// full pool loses one event for each that comes.
//
// onAck may be nil. It is called when the subscriber acknowledges an event, frees a place or is told
// of a loss, and then not again until [Inbox.TakeAcks]. It runs with no lock held, and must not wait.
//
// With spec.Queue, events are always kept, and onAck is called whenever there is news for
// [Inbox.TakeReport]. The inbox itself times the chosen events and says how many it wants.
func NewInbox(spec Spec, kept bool, onAck func()) *Inbox {
	in := &Inbox{spec: spec, kept: kept, onAck: onAck, pool: pool{order: spec.PoolOrder}}
	if q := spec.Queue; q != nil {
		in.kept, in.worker = true, &worker{host: sched.CurrentHost(), late: map[Ticket]bool{}, picky: q.Dead || spec.PoolOrder != FIFO}
	}
	return in
}

// Spec returns what the inbox was made for.
func (in *Inbox) Spec() Spec { return in.spec }

// Put adds events, which are not in the pool already. It keeps their Data but not the slice.
// After End it drops them, and they are in no report.
func (in *Inbox) Put(events ...Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.end != nil {
		return
	}
	p := &in.pool
	for i := range events {
		p.add(&events[i])
		for !in.kept && (p.count > in.spec.PoolSize || p.bytes > PoolBytes) {
			p.remove(p.last())
			in.loss.Count++
		}
	}
	if w := in.worker; w != nil {
		w.received, w.unseen = w.received+uint64(len(events)), w.unseen+len(events)
	}
	p.unpin()
	in.changed.Broadcast()
}

// Lose has the next Choose report a loss.
func (in *Inbox) Lose(loss Loss) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.loss = Loss{in.loss.Count + loss.Count, in.loss.Unknown || loss.Unknown}
	if loss.Unknown {
		in.gaps++
	}
	in.changed.Broadcast()
}

// Mistyped notes that the next loss includes an event of that type, unless the name is empty.
func (in *Inbox) Mistyped(typeName string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.otherType = cmp.Or(typeName, in.otherType)
}

// TakeCause returns what Mistyped has noted since its last call, or nil.
func (in *Inbox) TakeCause() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	other := in.otherType
	if in.otherType = ""; other == "" {
		return nil
	}
	return fmt.Errorf("an event has the type %q, and the subscription is to %q: see WithTypeName and SkipOtherTypes", other, in.spec.Type)
}

// Untold returns the loss that Choose has yet to report.
func (in *Inbox) Untold() Loss {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.loss
}

// Reoffer lets the events that are chosen and not acknowledged be chosen again, as redelivered.
// A queue's worker needs [Inbox.Reset] instead.
func (in *Inbox) Reoffer() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pool.reoffer()
	in.changed.Broadcast()
}

// End empties the pool, and has every Choose fail with err. Only the first call counts.
func (in *Inbox) End(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.end == nil {
		if in.worker != nil {
			in.giveUp()
		}
		in.end, in.pool = err, pool{}
		in.changed.Broadcast()
	}
}

// Len returns the number of events in the pool, which includes kept ones that are chosen.
func (in *Inbox) Len() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.pool.count
}

// Choose waits for a loss or an event. It returns a loss first, with the zero ticket.
// It stores an event in e.
func (in *Inbox) Choose(ctx context.Context, e *Event) (t Ticket, loss Loss, err error) {
	in.mu.Lock()
	defer func() { in.unlockAndTellIf(in.isNews(t, loss)) }()
	for err == nil {
		if t, loss, err = in.next(e); t != (Ticket{}) || loss != (Loss{}) || err != nil {
			break
		}
		err = in.wait(ctx)
	}
	return t, loss, err
}

// isNews reports whether the back end is to hear of that outcome of a choice.
func (in *Inbox) isNews(t Ticket, loss Loss) bool {
	return loss != Loss{} || t != Ticket{} && (!in.kept || in.worker != nil)
}

// next returns a loss, an event or the end, or else nothing.
func (in *Inbox) next(e *Event) (Ticket, Loss, error) {
	switch loss := in.takeLoss(); {
	case loss != Loss{}:
		return Ticket{}, loss, nil
	case in.pool.anyWaiting():
		return in.take(in.pool.first(), e), Loss{}, nil
	}
	return Ticket{}, Loss{}, in.end
}

func (in *Inbox) takeLoss() (loss Loss) {
	if in.loss != loss {
		loss, in.loss = in.loss, loss
		in.told, in.toldGaps = in.told+loss.Count, in.gaps
	}
	return loss
}

// take chooses the waiting event at s.
func (in *Inbox) take(s Slot, e *Event) Ticket {
	p := &in.pool
	entry, t := &p.entries[s], p.ticket(s)
	if *e = entry.Event; !in.kept {
		p.remove(s)
		return t
	}
	p.unlink(s)
	if entry.chosen = true; in.worker != nil {
		in.worker.chose(&t)
		entry.serial = t.serial
	}
	return t
}

// wait waits for a change, on behalf of a caller who has found nothing to choose.
func (in *Inbox) wait(ctx context.Context) error {
	var mu sync.Locker = &in.mu
	if w := in.worker; w != nil {
		if w.miss() || ctx.Err() == nil {
			mu = (*telling)(in)
		}
		w.waiters++
		defer func() { w.waiters-- }()
	}
	return in.changed.Wait(ctx, mu, "an event")
}

// telling is an inbox's lock, whose release tells the back end that there is news.
type telling Inbox

func (t *telling) Lock()   { t.mu.Lock() }
func (t *telling) Unlock() { (*Inbox)(t).unlockAndTell() }

// Ack removes a chosen event, if it is still there.
func (in *Inbox) Ack(t Ticket) {
	if !in.kept && in.onAck == nil {
		return
	}
	in.mu.Lock()
	switch w := in.worker; {
	case !in.kept:
		in.unlockAndTell() // The event is gone, but the subscriber is not idle.
		return
	case in.pool.holds(t):
		in.pool.remove(t.slot)
	case w != nil && w.late[t]:
		delete(w.late, t)
	default:
		in.mu.Unlock()
		return
	}
	in.acks = appendID(in.acks, t.id)
	in.unlockAndTell()
}

func (in *Inbox) unlockAndTell() { in.unlockAndTellIf(true) }

func (in *Inbox) unlockAndTellIf(news bool) {
	tell := news && !in.due && in.onAck != nil
	if in.due = in.due || tell; tell && in.worker != nil {
		in.worker.noted = time.Now()
	}
	in.mu.Unlock()
	if tell {
		in.onAck()
	}
}

// HasAcks reports whether an event has been acknowledged since they were last taken.
func (in *Inbox) HasAcks() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.acks) > 0
}

// TakeAcks returns the kept events that have been acknowledged since its last
// call, and how many lost events and losses of unknown size Choose has reported in all.
func (in *Inbox) TakeAcks() (acks []Span, told, toldGaps uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.takeAcks()
}

func (in *Inbox) takeAcks() (acks []Span, told, toldGaps uint64) {
	acks, in.acks, in.due = in.acks, nil, false
	return acks, in.told, in.toldGaps
}
