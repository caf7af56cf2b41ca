package loop

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// OnRecv is a case that receives an item. Once the channel is closed and empty
// it is always ready, and ok is false. On a nil channel it is never ready.
func (c *Chan[T]) OnRecv(then func(item T, ok bool)) Case {
	if c == nil {
		return Case{}
	}
	return Case{op: &recvCase[T]{c: c, then: then}}
}

type recvCase[T any] struct {
	spareSelection
	c    *Chan[T]
	then func(T, bool)
}

func (r *recvCase[T]) possible(except *selection) bool {
	return r.c.length > 0 || r.c.closed || r.c.senders.offers(except)
}

func (r *recvCase[T]) ready() bool {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	return r.possible(nil)
}

func (r *recvCase[T]) try() (bool, error) {
	var item T
	done, err := r.c.takeNow(&item)
	if done && r.then != nil {
		r.then(item, err == nil)
	}
	return done, nil
}

func (r *recvCase[T]) enroll(s *selection, index int32) (ticket, bool) {
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	if r.possible(s) {
		return nil, false
	}
	w := r.c.receivers.Join(r.c.newWaiter())
	w.Item.selection, w.Item.index = s, index
	return w, true
}

func (r *recvCase[T]) finish(t ticket, won bool) error {
	var item T
	if err := r.c.release(t.(*waiter[T]), &item, nil); won && r.then != nil {
		r.then(item, err == nil)
	}
	return nil
}

// OnSend is a case that sends item. On a nil channel it is never ready.
func (c *Chan[T]) OnSend(item T, then func()) Case {
	if c == nil {
		return Case{}
	}
	return Case{op: &sendCase[T]{c: c, item: item, then: then}}
}

type sendCase[T any] struct {
	spareSelection
	c    *Chan[T]
	item T
	then func()
}

func (o *sendCase[T]) possible(except *selection) bool {
	return o.c.length < len(o.c.buffer) || o.c.closed || o.c.receivers.offers(except)
}

func (o *sendCase[T]) ready() bool {
	o.c.mu.Lock()
	defer o.c.mu.Unlock()
	return o.possible(nil)
}

func (o *sendCase[T]) try() (bool, error) {
	done, err := o.c.putNow(&o.item)
	callIf(done && err == nil, o.then)
	return done, err
}

func (o *sendCase[T]) enroll(s *selection, index int32) (ticket, bool) {
	o.c.mu.Lock()
	defer o.c.mu.Unlock()
	if o.possible(s) {
		return nil, false
	}
	w := o.c.senders.Join(o.c.newWaiter())
	w.Item.value, w.Item.selection, w.Item.index = o.item, s, index
	return w, true
}

func (o *sendCase[T]) finish(t ticket, won bool) error {
	var item T
	err := o.c.release(t.(*waiter[T]), &item, nil)
	callIf(won && err == nil, o.then)
	return err
}

// OnReady is a case that is ready once f has its outcome, and from then on.
func OnReady[T any](f Awaitable[T], then func(T, error)) Case {
	return Case{op: &readyCase[T]{f: f, then: then}}
}

type readyCase[T any] struct {
	spareSelection
	f    Awaitable[T]
	then func(T, error)
}

func (o *readyCase[T]) ready() bool { return o.f.Ready() }

func (o *readyCase[T]) try() (bool, error) {
	// Await, for it gives way after a failed call: a fiber that retries cannot hold its loop.
	if value, err := o.f.Await(context.Background()); o.then != nil {
		o.then(value, err)
	}
	return true, nil
}

func (o *readyCase[T]) enroll(s *selection, index int32) (ticket, bool) {
	return eventOf(o.f).Notify(s.trigger(index)), true
}

func (o *readyCase[T]) finish(stop ticket, won bool) (err error) {
	if stop.(func() bool)(); won {
		_, err = o.try()
	}
	return err
}

// Timeout is a case that is taken once [Select] has waited for d.
func Timeout(d time.Duration, then func()) Case { return Case{op: &timeoutCase{d: d, then: then}} }

type timeoutCase struct {
	spareSelection
	d    time.Duration
	then func()
}

func (*timeoutCase) ready() bool        { return false }
func (*timeoutCase) try() (bool, error) { return false, nil }

func (o *timeoutCase) enroll(s *selection, index int32) (ticket, bool) {
	left := max(o.d, 0)
	if s.began.IsZero() {
		s.began = time.Now()
	} else if s.resumed {
		left -= time.Since(s.began)
	}
	return sched.CurrentHost().AfterFunc(max(left, 0), s.trigger(index)), true
}

func (o *timeoutCase) finish(stop ticket, won bool) error {
	stop.(func() bool)()
	callIf(won, o.then)
	return nil
}

// Default is a case that is taken if no other is ready. A [Select] that has one
// does not give way, so a fiber that polls must call [Yield].
func Default(then func()) Case { return Case{op: &defaultCase{timeoutCase{then: then}}} }

// A defaultCase is a timeout that tryCases takes without a wait.
type defaultCase struct{ timeoutCase }

func (o *defaultCase) try() (bool, error) {
	callIf(true, o.then)
	return true, nil
}

func callIf(taken bool, then func()) {
	if taken && then != nil {
		then()
	}
}
