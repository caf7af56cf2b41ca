package events

import (
	"cmp"
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// jamTime is how long a full pool must stand still before a rule gives up on it.
const jamTime = time.Second

// A Rule is a subscriber's own way to choose. All the rules for one inbox have the same V and Decode.
type Rule[V any] struct {
	// Decode returns nil for an event that it cannot decode, which is then chosen at once.
	Decode func(*Event) *V
	// Match and Compare may be nil. The least by Compare is chosen, and of equals the next in the pool's order.
	Match   func(V) bool
	Compare func(a, b V) int
}

// Choose is [Inbox.Choose] by the rule, whose functions run with no lock held.
func (r Rule[V]) Choose(ctx context.Context, in *Inbox, e *Event) (Ticket, Loss, error) {
	var passed uint64 // no offer up to this serial matches
	for {
		offers, loss, err := in.awaitOffers(ctx, passed)
		if len(offers) == 0 {
			return Ticket{}, loss, err
		}
		best, waste := r.best(in, offers)
		if t := in.takeOffer(best, waste, e); t != (Ticket{}) {
			return t, Loss{}, nil
		}
		if best == nil {
			passed = offers[len(offers)-1].serial
		}
	}
}

// best returns the offer to take, if any, and how many it has met that are gone.
func (r Rule[V]) best(in *Inbox, offers []*offer) (best *offer, waste int) {
	var bestValue *V
	order := in.spec.PoolOrder
	for i, o := range offers {
		if order == Stack {
			o = offers[len(offers)-1-i]
		}
		if o.gone.Load() {
			waste++
			continue
		}
		urgency := 0
		if order == ByPriority && best != nil {
			if urgency = cmp.Compare(best.priority, o.priority); urgency >= 0 && r.Compare == nil {
				continue
			}
		}
		value := r.valueOf(in, o)
		switch {
		case value == nil:
			return o, waste
		case r.Match != nil && !r.Match(*value):
		case r.Compare == nil && order != ByPriority:
			return o, waste
		case best == nil, r.Compare == nil, cmp.Or(r.Compare(*value, *bestValue), urgency) < 0:
			best, bestValue = o, value
		}
	}
	return best, waste
}

// valueOf returns nil if the event is gone or cannot be decoded.
func (r Rule[V]) valueOf(in *Inbox, o *offer) *V {
	if value, ok := o.value.Load().(*V); ok {
		return value
	}
	in.mu.Lock()
	if o.gone.Load() || in.end != nil {
		in.mu.Unlock()
		return nil
	}
	e := in.pool.entries[o.slot].Event
	in.mu.Unlock()
	value := r.Decode(&e)
	o.value.Store(value)
	return value
}

// awaitOffers waits for a loss, or for offers after the serial passed.
func (in *Inbox) awaitOffers(ctx context.Context, passed uint64) (offers []*offer, loss Loss, err error) {
	in.mu.Lock()
	defer func() { in.unlockAndTellIf(loss != Loss{}) }()
	if in.worker != nil {
		in.worker.picky = true
	}
	for err == nil {
		if loss = in.takeLoss(); loss != (Loss{}) {
			return nil, loss, nil
		}
		switch offers = in.pool.offered().after(passed); {
		case in.end != nil:
			err = in.end
		case len(offers) == 0:
			err = in.waitUnlessJammed(ctx)
		case passed == 0 || ctx.Err() == nil:
			return offers, Loss{}, nil
		default:
			err = ctx.Err() // A flood of events that do not match must not keep the caller.
		}
	}
	return nil, Loss{}, err
}

// waitUnlessJammed waits for a change, but fails if only another rule's choice could bring one, and none does.
func (in *Inbox) waitUnlessJammed(ctx context.Context) error {
	if !in.jammed() {
		return in.wait(ctx)
	}
	offers := in.pool.offered()
	serial := offers.serial
	brief, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), jamTime)
	defer cancel()
	if err := in.wait(brief); brief.Err() == nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if in.jammed() && offers.serial == serial {
		return status.Errorf(status.ResourceExhausted, "%w: it has %d", ErrPoolFull, in.pool.count)
	}
	return nil
}

// jammed reports whether the pool is full, and has no event whose acknowledgement would make room.
func (in *Inbox) jammed() bool {
	p := &in.pool
	return in.kept && p.waiting == p.count && (p.count >= in.spec.PoolSize || p.bytes+Envelope*p.count >= PoolBytes)
}

// takeOffer chooses the event of o, unless o is nil or another has been quicker.
func (in *Inbox) takeOffer(o *offer, waste int, e *Event) (t Ticket) {
	in.mu.Lock()
	if in.end == nil {
		if in.pool.offered().addWaste(waste); o != nil && !o.gone.Load() {
			t = in.take(o.slot, e)
		}
	}
	in.unlockAndTellIf(in.isNews(t, Loss{}))
	return t
}
