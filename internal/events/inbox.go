package events

import (
	"cmp"
	"context"
	"fmt"
	"sync"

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
}

// NewInbox returns an empty inbox.
//
// If kept is true, an event stays until it is acknowledged, and the back end must hold
// back the events that do not fit. Otherwise choosing an event frees its place, and a
// full pool loses one event for each that comes.
//
// onAck may be nil. It is called when the subscriber acknowledges an event, frees a place
// or is told of a loss, and then not again until [Inbox.TakeAcks]. It runs with no lock
// held, and must not wait.
func NewInbox(spec Spec, kept bool, onAck func()) *Inbox {
	return &Inbox{spec: spec, kept: kept, onAck: onAck, pool: pool{order: spec.PoolOrder}}
}

// Spec returns what the inbox was made for.
func (in *Inbox) Spec() Spec { return in.spec }

// Put adds events, which are not in the pool already. It keeps their Data but not the slice.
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

// Choose waits for a loss or an event. It returns a loss first, with the slot zero.
// It stores an event in e.
func (in *Inbox) Choose(ctx context.Context, e *Event) (s Slot, loss Loss, err error) {
	s, loss, err = in.choose(ctx, e)
	if err == nil && (s == 0 || !in.kept) {
		in.tell()
	}
	return s, loss, err
}

func (in *Inbox) choose(ctx context.Context, e *Event) (s Slot, loss Loss, err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for err == nil {
		switch {
		case in.loss != Loss{}:
			loss, in.loss = in.loss, Loss{}
			in.told, in.toldGaps = in.told+loss.Count, in.gaps
			return 0, loss, nil
		case in.pool.anyWaiting():
			s = in.pool.choose()
			if *e = in.pool.entries[s].Event; !in.kept {
				in.pool.remove(s)
			}
			return s, Loss{}, nil
		case in.end != nil:
			return 0, Loss{}, in.end
		}
		err = in.changed.Wait(ctx, &in.mu, "an event")
	}
	return 0, Loss{}, err
}

// Ack removes the event with that ID from its slot, if it is still there.
func (in *Inbox) Ack(s Slot, id uint64) {
	if !in.kept {
		in.tell() // The event is gone, but the subscriber is not idle.
		return
	}
	in.mu.Lock()
	if !in.pool.holds(s, id) {
		in.mu.Unlock()
		return
	}
	in.pool.remove(s)
	if n := len(in.acks); n > 0 && in.acks[n-1].Last+1 == id {
		in.acks[n-1].Last = id
	} else {
		in.acks = append(in.acks, Span{id, id})
	}
	in.unlockAndTell()
}

func (in *Inbox) tell() {
	if in.onAck != nil {
		in.mu.Lock()
		in.unlockAndTell()
	}
}

func (in *Inbox) unlockAndTell() {
	tell := !in.due && in.onAck != nil
	in.due = true
	in.mu.Unlock()
	if tell {
		in.onAck()
	}
}

// TakeAcks returns the kept events that have been acknowledged since its last
// call, and how many lost events and losses of unknown size Choose has reported in all.
func (in *Inbox) TakeAcks() (acks []Span, told, toldGaps uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	acks, in.acks, in.due = in.acks, nil, false
	return acks, in.told, in.toldGaps
}
