package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// An Arrival is one member's outcome.
type Arrival[T any] struct {
	From  Member
	Value T
	Err   error
}

// A Broadcast is one call to each member of a group, and their outcomes in the
// order that they came.
type Broadcast[T any] struct {
	node     *Node
	response *Message[T]
	calls    []Call
	deadline time.Time

	mu        sync.Mutex
	arrivals  []Arrival[T] // only appended to, within its capacity
	arrived   sched.Cond
	listeners []func(Arrival[T])
	detached  bool
	stop      func() bool // the watch on the context or, once detached, the timer
}

// StartBroadcast shares body among the members' calls. It never waits: one
// member's full queue must not hold up the others.
func StartBroadcast[T any](ctx context.Context, g *Group, m *Method, body *Buffer, encodeErr error, response *Message[T]) *Broadcast[T] {
	members := g.Members()
	b := &Broadcast[T]{
		node: g.route.node, response: response,
		calls:    make([]Call, len(members)),
		arrivals: make([]Arrival[T], 0, len(members)),
	}
	b.deadline, _ = ctx.Deadline()
	for i, p := range members {
		c := &b.calls[i]
		c.method, c.body, c.sharers, c.receiver = m, body.share(), int32(len(members)), b
		err := p.route.prepare(ctx, c, encodeErr)
		if err == nil {
			// The broadcast watches ctx, but not a deadline that an interceptor set.
			if !c.deadline.Equal(b.deadline) && !c.deadline.IsZero() {
				c.limit(context.WithDeadline(context.WithoutCancel(c.ctx), c.deadline))
				c.done = c.ctx.Done()
			}
			err = p.enqueue(c, false)
		}
		if err != nil {
			c.fail(err)
		}
	}
	body.release()
	if ctx.Done() != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.arrivals) < len(b.calls) {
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
	return b
}

// Receive implements Receiver.
func (b *Broadcast[T]) Receive(c *Call) {
	a := Arrival[T]{From: c.from()}
	a.Value, a.Err = b.response.Result(c)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.arrivals = append(b.arrivals, a)
	b.arrived.Broadcast()
	for _, listen := range b.listeners {
		listen(a)
	}
	if len(b.arrivals) == len(b.calls) && b.stop != nil {
		b.stop()
	}
}

// Size returns the number of members.
func (b *Broadcast[T]) Size() int { return len(b.calls) }

// Each runs f as a fiber for every arrival, past and future.
func (b *Broadcast[T]) Each(f func(Arrival[T])) {
	l := b.node.LoopOf(sched.CurrentParker())
	listen := func(a Arrival[T]) { l.Post(sched.Func(func() { f(a) })) }
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range b.arrivals {
		listen(a)
	}
	b.listeners = append(b.listeners, listen)
}

// Await returns the arrivals so far, once there are at least count.
func (b *Broadcast[T]) Await(ctx context.Context, count int) ([]Arrival[T], error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.arrivals) < count {
		if err := b.arrived.Wait(ctx, &b.mu, "replies to a broadcast"); err != nil {
			return b.arrivals, Interrupted(ctx, err)
		}
	}
	return b.arrivals, nil
}

// Detach lets the remaining calls outlive the cancellation of their context.
func (b *Broadcast[T]) Detach() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.detached || len(b.arrivals) == len(b.calls) {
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
func (b *Broadcast[T]) Cancel() { b.abandon(errBroadcastCancel) }

func (b *Broadcast[T]) abandon(err *Error) {
	for i := range b.calls {
		b.calls[i].abandon(err)
	}
}

// SendAll queues a one-way call for each member, and names those that could not take it.
func (g *Group) SendAll(ctx context.Context, m *Method, body *Buffer, encodeErr error) error {
	defer body.release()
	members := g.Members()
	var failed []error
	for _, p := range members {
		req := request{method: m, body: body.share(), sharers: int32(len(members))}
		if err := p.route.send(ctx, req, encodeErr, g, false); err != nil {
			failed = append(failed, fmt.Errorf("%s: %w", p.addr, err))
		}
	}
	if failed == nil {
		return nil
	}
	text := fmt.Sprintf("%s was not queued for %d of %d members", m.fullName, len(failed), len(members))
	return Summary(CodeOf(failed[0]), text+List(failed, len(failed)), len(failed) == len(members), failed)
}
