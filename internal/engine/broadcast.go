package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// An Arrival is one member's outcome, apart from its value.
type Arrival struct {
	From Member
	Err  error
	call int
}

// A Broadcast is one call to each member of a group. Its arrivals are numbered
// in the order that they came.
type Broadcast struct {
	node     *Node
	calls    []memberCall
	deadline time.Time
	// decode stores the value of a finished call, and returns its error.
	decode func(c *Call, call int) error

	mu        sync.Mutex
	arrivals  []Arrival // the first count never change
	count     int
	arrived   sched.Cond
	listeners []func(arrival int)
	detached  bool
	stop      func() bool // the watch on the context or, once detached, the timer
}

type memberCall struct {
	Call
	broadcast *Broadcast
	index     int
}

// Replies are a Broadcast and its values.
type Replies[T any] struct {
	broadcast Broadcast
	values    []T
}

// StartBroadcast shares one request among the calls to the members of o's group.
// It never waits: one member's full queue must not hold up the others.
func StartBroadcast[T any](ctx context.Context, o Outgoing, response *Message[T]) *Replies[T] {
	members := o.Route.group.Members()
	r := &Replies[T]{values: make([]T, len(members))}
	r.broadcast.decode = func(c *Call, call int) (err error) {
		r.values[call], err = Result(response, c)
		return err
	}
	r.broadcast.start(ctx, o, members)
	return r
}

// BroadcastOf returns the part of r that does not depend on the type of its values.
func BroadcastOf[T any](r *Replies[T]) *Broadcast { return &r.broadcast }

// ArrivalOf returns an arrival that has come.
func ArrivalOf[T any](r *Replies[T], arrival int) (Arrival, T) {
	a := r.broadcast.arrivals[arrival]
	return a, r.values[a.call]
}

// to returns o as a call to one of several peers that share its request.
func (o Outgoing) to(p *Peer) Outgoing {
	o.Route, o.Body = &p.route, o.Body.share()
	return o
}

func (b *Broadcast) start(ctx context.Context, o Outgoing, members []*Peer) {
	b.node, b.calls, b.arrivals = o.Route.node, make([]memberCall, len(members)), make([]Arrival, len(members))
	b.deadline, _ = ctx.Deadline()
	for i, p := range members {
		member := &b.calls[i]
		c := &member.Call
		member.broadcast, member.index, c.sharers, c.receiver = b, i, int32(len(members)), member
		err := o.to(p).prepare(ctx, c)
		if err == nil {
			// The broadcast watches ctx, but not a deadline that an interceptor set.
			if !c.deadline.Equal(b.deadline) && !c.deadline.IsZero() {
				c.limit(context.WithDeadline(context.WithoutCancel(c.ctx), c.deadline))
				c.sentry = theLink
			}
			err = p.enqueue(c, cannotWait)
		}
		if err != nil {
			c.fail(err)
		}
	}
	o.Body.release()
	if ctx.Done() != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.count < len(b.calls) {
			b.stop = b.node.host.OnDone(ctx, func() {
				b.mu.Lock()
				detached := b.detached
				b.mu.Unlock()
				if !detached {
					b.abandon(Interrupted(ctx, ctx.Err()))
				}
			})
		}
	}
}

func (m *memberCall) Receive(c *Call) {
	b := m.broadcast
	a := Arrival{From: c.from(), Err: b.decode(c, m.index), call: m.index}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.arrivals[b.count] = a
	b.count++
	b.arrived.Broadcast()
	for _, listen := range b.listeners {
		listen(b.count - 1)
	}
	if b.count == len(b.calls) && b.stop != nil {
		b.stop()
	}
}

// Size returns the number of members.
func (b *Broadcast) Size() int { return len(b.calls) }

// Each runs f as a fiber for every arrival, past and future.
func (b *Broadcast) Each(f func(arrival int)) {
	caller := sched.CurrentParker()
	l, lifetime, tasks := b.node.LoopOf(caller), sched.CurrentLifetime(caller), make([]sched.Func, b.Size())
	for a := range tasks {
		tasks[a] = sched.Extend(lifetime, func() { f(a) })
	}
	listen := func(a int) { l.Post(tasks[a]) }
	b.mu.Lock()
	defer b.mu.Unlock()
	for a := range b.count {
		listen(a)
	}
	b.listeners = append(b.listeners, listen)
}

// Await returns the number of arrivals so far, once there are at least count.
func (b *Broadcast) Await(ctx context.Context, count int) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.count < count {
		if err := b.arrived.Wait(ctx, &b.mu, "replies to a broadcast"); err != nil {
			return b.count, Interrupted(ctx, err)
		}
	}
	return b.count, nil
}

// detach lets the remaining calls outlive the cancellation of their context.
func (b *Broadcast) detach() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.detached || b.count == len(b.calls) {
		return
	}
	b.detached = true
	if b.stop != nil {
		b.stop()
	}
	left := stragglerTime
	if !b.deadline.IsZero() {
		left = time.Until(b.deadline)
	}
	b.stop = b.node.host.AfterFunc(left, func() { b.abandon(errStraggler) })
}

var (
	errStraggler       = Errorf(DeadlineExceeded, "the member did not reply in time")
	errBroadcastCancel = Errorf(Canceled, "the broadcast was cancelled")
)

// Cancel abandons the remaining calls.
func (b *Broadcast) Cancel() { b.abandon(errBroadcastCancel) }

func (b *Broadcast) abandon(err *Error) {
	for i := range b.calls {
		b.calls[i].abandon(err)
	}
}

// SendAll queues a one-way call for each member, and names those that could not take it.
func (o Outgoing) SendAll(ctx context.Context) error {
	defer o.Body.release()
	g := o.Route.group
	members := g.Members()
	var failed []error
	for _, p := range members {
		if err := o.to(p).send(ctx, len(members), g, false); err != nil {
			failed = append(failed, fmt.Errorf("%s: %w", p.addr, err))
		}
	}
	if failed == nil {
		return nil
	}
	text := fmt.Sprintf("%s was not queued for %d of %d members", o.Method.fullName, len(failed), len(members))
	return summary(CodeOf(failed[0]), text+listErrors(failed, len(failed)), len(failed) == len(members), failed)
}
