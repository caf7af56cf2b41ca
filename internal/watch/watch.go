// Package watch abandons calls when their contexts end.
package watch

import (
	"context"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Registering with a context costs as much as the rest of a call. So among many
// calls, most of which will soon be over, a context is polled at first.
const (
	// PollAmong is the number of calls in flight from which that pays.
	PollAmong  = 8
	pollPeriod = 2 * time.Millisecond
	maxPolls   = 10
)

// A Set watches calls of type C. Lock must be held around its methods, and is held around its functions.
type Set[C any] struct {
	Host    sched.Host
	Lock    sync.Locker
	Inspect func(*C) (context.Context, *Entry[C])
	// Abandon must Remove the call.
	Abandon func(*C, *status.Error)

	shared  map[<-chan struct{}]*registration[C]
	young   ring.List[C]
	polling bool
}

// An Entry lives inside a call.
type Entry[C any] struct {
	link         ring.Link[C]
	registration *registration[C]
	polls        uint8
}

// A registration serves all the calls that share a context, which keeps a burst
// of async calls from registering with that context one by one.
type registration[C any] struct {
	done  <-chan struct{}
	calls ring.List[C]
	stop  func() bool
}

// Poll watches c by polling for a while, and after that as Register does.
func (s *Set[C]) Poll(c *C, e *Entry[C]) {
	s.young.Push(&e.link, c)
	if !s.polling {
		s.polling = true
		s.Host.AfterFunc(pollPeriod, s.poll)
	}
}

func (s *Set[C]) poll() {
	s.Lock.Lock()
	defer s.Lock.Unlock()
	for c := range s.young.All() {
		ctx, e := s.Inspect(c)
		if err := ctx.Err(); err != nil {
			s.Abandon(c, status.Interrupted(ctx, err))
		} else if e.polls++; e.polls == maxPolls {
			e.link.Remove()
			s.Register(c)
		}
	}
	if s.polling = s.young.Front() != nil; s.polling {
		s.Host.AfterFunc(pollPeriod, s.poll)
	}
}

// Register has c's context tell of its end.
func (s *Set[C]) Register(c *C) {
	ctx, e := s.Inspect(c)
	done := ctx.Done()
	if done == nil {
		return
	}
	if e.registration = s.shared[done]; e.registration == nil {
		e.registration = s.register(ctx, done)
	}
	e.registration.calls.Push(&e.link, c)
}

func (s *Set[C]) register(ctx context.Context, done <-chan struct{}) *registration[C] {
	r := &registration[C]{done: done}
	// Under a wrapper, package context would watch a handler's context with a goroutine.
	if h := handlerctx.Of(ctx); h != nil && h.Done() == done {
		ctx = h
	}
	r.stop = s.Host.OnDone(ctx, func() {
		err := status.Interrupted(ctx, ctx.Err())
		s.Lock.Lock()
		defer s.Lock.Unlock()
		for c := r.calls.Front(); c != nil; c = r.calls.Front() {
			s.Abandon(c, err)
		}
	})
	if s.shared == nil {
		s.shared = map[<-chan struct{}]*registration[C]{}
	}
	s.shared[done] = r
	return r
}

// Remove stops watching a call, if it is watched.
func (s *Set[C]) Remove(e *Entry[C]) {
	e.link.Remove()
	if r := e.registration; r != nil {
		if e.registration = nil; r.calls.Front() == nil {
			r.stop()
			delete(s.shared, r.done)
		}
	}
}
