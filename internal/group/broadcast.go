package group

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// stragglerTime is how long the rest of a decided broadcast runs on without a deadline.
const stragglerTime = 30 * time.Second

// An Arrival is one member's outcome, apart from its value.
type Arrival struct {
	From   engine.Member
	Err    error
	member int
}

// A Broadcast is one call to each member of a group. Its arrivals are numbered
// in the order that they came.
type Broadcast struct {
	node     *engine.Node
	calls    []memberCall
	deadline time.Time
	// decode stores the value of a finished call, and returns its error.
	decode func(c *engine.Call, member int) error

	mu        sync.Mutex
	arrivals  []Arrival // the first count never change
	count     int
	arrived   sched.Cond
	listeners []func(arrival int)
	detached  bool
	stop      func() bool // the watch on the context or, once detached, the timer
}

type memberCall struct {
	engine.Call
	broadcast *Broadcast
	index     int
}

// Replies are a Broadcast and its values.
type Replies[T any] struct {
	broadcast Broadcast
	values    []T
}

// StartBroadcast shares one request among the calls to its route's members.
// It never waits: one member's full queue must not hold up the others.
func StartBroadcast[T any](ctx context.Context, request engine.Request, response *call.Message[T]) *Replies[T] {
	members := request.Route.Members()
	r := &Replies[T]{values: make([]T, len(members))}
	r.broadcast.decode = func(c *engine.Call, member int) (err error) {
		r.values[member], err = call.Result(response, c)
		return err
	}
	r.broadcast.start(ctx, request, members)
	return r
}

// BroadcastOf returns the part of r that does not depend on the type of its values.
func BroadcastOf[T any](r *Replies[T]) *Broadcast { return &r.broadcast }

// ArrivalOf returns an arrival that has come.
func ArrivalOf[T any](r *Replies[T], arrival int) (Arrival, T) {
	a := r.broadcast.arrivals[arrival]
	return a, r.values[a.member]
}

// toMember returns r as a call to one of several peers that share its body.
func toMember(r engine.Request, p *engine.Peer) engine.Request {
	r.Route, r.Body = r.Route.To(p), r.Body.Share()
	return r
}

func (b *Broadcast) start(ctx context.Context, r engine.Request, members []*engine.Peer) {
	b.node, b.calls, b.arrivals = r.Route.Node(), make([]memberCall, len(members)), make([]Arrival, len(members))
	b.deadline, _ = ctx.Deadline()
	if timeout := r.Route.Timeout; timeout != 0 && (b.deadline.IsZero() || timeout < time.Until(b.deadline)) {
		b.deadline = time.Now().Add(timeout)
	}
	r.Compress()
	for i, p := range members {
		member := &b.calls[i]
		member.broadcast, member.index = b, i
		_, _ = toMember(r, p).Start(ctx, &member.Call, member, engine.StartOptions{Watcher: engine.BroadcastWatches, Sharers: int32(len(members))}) // member hears of a rejection
	}
	r.Body.Release()
	if ctx.Done() != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.count < len(b.calls) {
			b.stop = b.node.Host().OnDone(ctx, func() {
				b.mu.Lock()
				detached := b.detached
				b.mu.Unlock()
				if !detached {
					b.abandon(status.Interrupted(ctx, ctx.Err()))
				}
			})
		}
	}
}

func (m *memberCall) Receive(c *engine.Call) {
	b := m.broadcast
	a := Arrival{From: c.From(), Err: b.decode(c, m.index), member: m.index}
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
			return b.count, status.Interrupted(ctx, err)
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
	b.stop = b.node.Host().AfterFunc(left, func() { b.abandon(errStraggler) })
}

var (
	errStraggler       = status.Errorf(status.DeadlineExceeded, "the member did not reply in time")
	errBroadcastCancel = status.Errorf(status.Canceled, "the broadcast was cancelled")
)

// Cancel abandons the remaining calls.
func (b *Broadcast) Cancel() { b.abandon(errBroadcastCancel) }

func (b *Broadcast) abandon(err *status.Error) {
	for i := range b.calls {
		b.calls[i].Abandon(err)
	}
}

// SendAll queues a one-way call for each member, and names those that could not take it.
func SendAll(ctx context.Context, r engine.Request) error {
	defer r.Body.Release()
	members, account := r.Route.Members(), r.Route.OneWays()
	if r.Route.Peer() != nil {
		account = nil // the call counts in its peer's anyway
	}
	r.Compress()
	var failed []error
	for _, p := range members {
		if err := call.SendShared(ctx, toMember(r, p), len(members), account); err != nil {
			failed = append(failed, fmt.Errorf("%s: %w", p.Addr(), err))
		}
	}
	if failed == nil {
		return nil
	}
	text := fmt.Sprintf("%s was not queued for %d of %d members", r.Method.FullName(), len(failed), len(members))
	return status.Summary(status.CodeOf(failed[0]), text+status.List(failed, len(failed)), len(failed) == len(members), failed)
}
