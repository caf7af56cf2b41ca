package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A HandlerContext is the context of an incoming call. It ends once the handler, and the
// calls, callbacks and fibers that hold it, have ended. It is not the standard library's,
// because a call that never looks at its context should pay for no channel or timer.
type HandlerContext struct {
	binding  *binding
	deadline time.Time
	rare     atomic.Pointer[contextExtras]
	// holds counts the holders beyond the first, and is negative when the last has gone.
	holds    atomic.Int32
	returned atomic.Bool
	replied  atomic.Bool // a one-way call has been acknowledged
}

// contextExtras is the part that most calls never need.
type contextExtras struct {
	metadata    []byte
	observation *Observation
	stream      *Stream

	mu                  sync.Mutex
	done                chan struct{}
	ending              *ending
	dependents          ring.List[dependent]
	stopTimer, stopNode func() bool
	sentHeader          bool
	replyMetadata       []byte
}

// An ending says why a handler's context has ended.
type ending struct {
	err error
	// cause, unless nil, is a cancelled context: context.Cause reads only the standard library's.
	cause context.Context
}

var (
	cancelled = &ending{err: context.Canceled}
	timedOut  = &ending{err: context.DeadlineExceeded}
	completed = func() *ending {
		cause, cancel := context.WithCancelCause(context.Background())
		cancel(status.Errorf(status.Canceled, "the handler has returned; a goroutine that must outlive it needs context.WithoutCancel"))
		return &ending{context.Canceled, cause}
	}()
)

// A dependent is a derived context, or a wait.
type dependent struct {
	link   ring.Link[dependent]
	notify func()
}

func (h *HandlerContext) extras() *contextExtras {
	if h.rare.Load() == nil {
		h.rare.CompareAndSwap(nil, new(contextExtras))
	}
	return h.rare.Load()
}

// Hold implements sched.Lifetime.
func (h *HandlerContext) Hold() bool {
	for holds := h.holds.Load(); holds >= 0; holds = h.holds.Load() {
		if h.holds.CompareAndSwap(holds, holds+1) {
			return true
		}
	}
	return false
}

// Release implements sched.Lifetime. It does nothing on a nil context.
func (h *HandlerContext) Release() {
	if h != nil && h.holds.Add(-1) < 0 && h.rare.Load() != nil {
		h.end(completed)
	}
}

func (h *HandlerContext) expired() bool { return !h.deadline.IsZero() && time.Until(h.deadline) <= 0 }

// isDetached reports that the end of the call's connection no longer ends the context.
func (h *HandlerContext) isDetached() bool { return h.returned.Load() || h.replied.Load() }

// due returns the ending that the context should have by now, if any. Until somebody
// asks for the Done channel, nothing keeps track of that.
func (h *HandlerContext) due() *ending {
	switch {
	case h.holds.Load() < 0:
		return completed
	case h.expired():
		return timedOut
	case h.isDetached() && h.binding.conn.node.closed.Load():
		return cancelled
	}
	return nil
}

func (h *HandlerContext) ended() *ending {
	x := h.rare.Load()
	if x == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.ending
}

// Deadline implements context.Context.
func (h *HandlerContext) Deadline() (time.Time, bool) { return h.deadline, !h.deadline.IsZero() }

// Done implements context.Context.
func (h *HandlerContext) Done() <-chan struct{} {
	x := h.extras()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.done != nil {
		return x.done
	}
	x.done = make(chan struct{})
	if x.ending == nil {
		x.ending = h.due()
	}
	if x.ending != nil {
		close(x.done)
		return x.done
	}
	if !h.deadline.IsZero() {
		x.stopTimer = h.binding.conn.node.host.AfterFunc(time.Until(h.deadline), func() { h.end(timedOut) })
	}
	if h.isDetached() {
		h.watchNode(x)
	}
	return x.done
}

// watchNode has the node's closing end the context. It is called with x locked.
func (h *HandlerContext) watchNode(x *contextExtras) {
	if n := h.binding.conn.node; x.done != nil && x.ending == nil && x.stopNode == nil {
		x.stopNode = n.host.OnDone(n.ctx, h.cancel)
	}
}

// Err implements context.Context.
func (h *HandlerContext) Err() error {
	if e := h.ended(); e != nil {
		return e.err
	}
	if e := h.due(); e != nil {
		return h.end(e).err
	}
	return nil
}

// AfterFunc lets package context derive contexts from this one without a goroutine.
func (h *HandlerContext) AfterFunc(f func()) (stop func() bool) {
	h.Done()
	x, d := h.extras(), &dependent{notify: f}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ending != nil {
		go f()
		return func() bool { return false }
	}
	x.dependents.Push(&d.link, d)
	return func() bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		waiting := d.link.Linked()
		d.link.Remove()
		return waiting
	}
}

func (h *HandlerContext) cancel() { h.end(cancelled) }

// end returns the context's ending, which is e unless it had ended already.
func (h *HandlerContext) end(e *ending) *ending {
	x := h.extras()
	x.mu.Lock()
	if x.ending != nil {
		defer x.mu.Unlock()
		return x.ending
	}
	if x.ending = e; x.done != nil {
		close(x.done)
	}
	stopAll(x.stopTimer, x.stopNode)
	var notify []func()
	for d := x.dependents.Pop(); d != nil; d = x.dependents.Pop() {
		notify = append(notify, d.notify)
	}
	x.mu.Unlock()
	for _, f := range notify {
		f()
	}
	return e
}

// markReplied is called when a one-way call has been acknowledged.
func (h *HandlerContext) markReplied() {
	h.replied.Store(true)
	if x := h.rare.Load(); x != nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		h.watchNode(x)
	}
}

// markReturned is called when the handler has returned, before it releases the
// context. It gives the response's metadata.
func (h *HandlerContext) markReturned() []byte {
	h.returned.Store(true)
	x := h.rare.Load()
	if x == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if h.holds.Load() > 0 {
		h.watchNode(x)
	}
	return x.replyMetadata
}

// Value implements context.Context.
func (h *HandlerContext) Value(key any) any {
	if _, ours := key.(sched.LifetimeKey); ours {
		return h
	}
	if h.returned.Load() {
		if e := h.ended(); e != nil && e.cause != nil {
			if v := e.cause.Value(key); v != nil {
				return v
			}
		}
	}
	if o := h.observation(); o != nil {
		return o.Context.Value(key)
	}
	return h.binding.endpoint.labels.Value(key) // so that pprof.Do keeps them
}

// String keeps fmt from reading fields that other goroutines write.
func (h *HandlerContext) String() string { return "rpcgen handler context" }

// HandlerOf returns the handler's context that ctx derives from, or nil.
func HandlerOf(ctx context.Context) *HandlerContext {
	h, _ := ctx.Value(sched.LifetimeKey{}).(*HandlerContext)
	return h
}

// Caller returns the peer that calls back over this call's connection.
func (h *HandlerContext) Caller() *Peer { return h.binding.conn.caller }
