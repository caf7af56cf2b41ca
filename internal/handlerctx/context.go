// Package handlerctx is the context of an incoming call, with the metadata of its request and response.
package handlerctx

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Context ends once its handler, and the calls, callbacks and fibers that hold it, have ended. It is not
// the standard library's, because a call that never looks at its context should pay for no channel or timer.
type Context struct {
	origin   *Origin
	deadline time.Time
	rare     atomic.Pointer[extras]
	// holds counts the holders beyond the first, and is negative when the last has gone.
	holds    atomic.Int32
	returned atomic.Bool
	replied  atomic.Bool // a one-way call has been acknowledged
}

// An Origin is what the contexts of one peer's calls to one method have in common.
type Origin struct {
	Host sched.Host
	// Closing ends when the node closes.
	Closing context.Context
	// Values has the values that each context starts with.
	Values context.Context
	// MaxMetadata bounds the response's metadata.
	MaxMetadata int
}

// extras is the part that most calls never need.
type extras struct {
	metadata []byte
	values   context.Context // in place of the origin's
	stream   uint64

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

// Init readies a zero context. The deadline may be zero.
func (h *Context) Init(origin *Origin, deadline time.Time) { h.origin, h.deadline = origin, deadline }

func (h *Context) extras() *extras {
	if h.rare.Load() == nil {
		h.rare.CompareAndSwap(nil, new(extras))
	}
	return h.rare.Load()
}

// Hold implements sched.Lifetime.
func (h *Context) Hold() bool {
	for holds := h.holds.Load(); holds >= 0; holds = h.holds.Load() {
		if h.holds.CompareAndSwap(holds, holds+1) {
			return true
		}
	}
	return false
}

// Release implements sched.Lifetime. It does nothing on a nil context.
func (h *Context) Release() {
	if h != nil && h.holds.Add(-1) < 0 && h.rare.Load() != nil {
		h.end(completed)
	}
}

// Expired reports whether the deadline has passed.
func (h *Context) Expired() bool { return !h.deadline.IsZero() && time.Until(h.deadline) <= 0 }

// Returned reports whether the handler has returned.
func (h *Context) Returned() bool { return h.returned.Load() }

// Detached reports that the end of the call's connection no longer ends the context.
func (h *Context) Detached() bool { return h.returned.Load() || h.replied.Load() }

// due returns the ending that the context should have by now, if any. Until somebody
// asks for the Done channel, nothing keeps track of that.
func (h *Context) due() *ending {
	switch {
	case h.holds.Load() < 0:
		return completed
	case h.Expired():
		return timedOut
	case h.Detached() && h.origin.Closing.Err() != nil:
		return cancelled
	}
	return nil
}

func (h *Context) ended() *ending {
	x := h.rare.Load()
	if x == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.ending
}

// Deadline implements context.Context.
func (h *Context) Deadline() (time.Time, bool) { return h.deadline, !h.deadline.IsZero() }

// Done implements context.Context.
func (h *Context) Done() <-chan struct{} {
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
		x.stopTimer = h.origin.Host.AfterFunc(time.Until(h.deadline), func() { h.end(timedOut) })
	}
	if h.Detached() {
		h.watchNode(x)
	}
	return x.done
}

// watchNode has the node's closing end the context. It is called with x locked.
func (h *Context) watchNode(x *extras) {
	if x.done != nil && x.ending == nil && x.stopNode == nil {
		x.stopNode = h.origin.Host.OnDone(h.origin.Closing, h.Cancel)
	}
}

// Err implements context.Context.
func (h *Context) Err() error {
	if e := h.ended(); e != nil {
		return e.err
	}
	if e := h.due(); e != nil {
		return h.end(e).err
	}
	return nil
}

// AfterFunc lets package context derive contexts from this one without a goroutine.
func (h *Context) AfterFunc(f func()) (stop func() bool) {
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

// Cancel ends the context, because its caller has gone.
func (h *Context) Cancel() { h.end(cancelled) }

// Complete ends the context, whoever still holds it.
func (h *Context) Complete() { h.end(completed) }

// end returns the context's ending, which is e unless it had ended already.
func (h *Context) end(e *ending) *ending {
	x := h.extras()
	x.mu.Lock()
	if x.ending != nil {
		defer x.mu.Unlock()
		return x.ending
	}
	if x.ending = e; x.done != nil {
		close(x.done)
	}
	sched.StopAll(x.stopTimer, x.stopNode)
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

// MarkReplied is called when a one-way call has been acknowledged.
func (h *Context) MarkReplied() {
	h.replied.Store(true)
	if x := h.rare.Load(); x != nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		h.watchNode(x)
	}
}

// MarkReturned is called when the handler has returned, before it releases the
// context. It gives the response's metadata.
func (h *Context) MarkReturned() []byte {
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
func (h *Context) Value(key any) any {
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
	return h.Values().Value(key)
}

// Values returns a context that has only the values.
func (h *Context) Values() context.Context {
	if x := h.rare.Load(); x != nil && x.values != nil {
		return x.values
	}
	return h.origin.Values
}

// SetValues takes a context that derives from Values. The handler must not have started.
func (h *Context) SetValues(values context.Context) {
	if values != h.Values() {
		h.extras().values = values
	}
}

// SetStream notes the number of a streaming call. The handler must not have started.
func (h *Context) SetStream(id uint64) { h.extras().stream = id }

// Stream returns that number, or zero.
func (h *Context) Stream() uint64 { return h.extras().stream }

// String keeps fmt from reading fields that other goroutines write.
func (h *Context) String() string { return "rpcgen handler context" }

// Of returns the handler's context that ctx derives from, or nil.
func Of(ctx context.Context) *Context {
	h, _ := ctx.Value(sched.LifetimeKey{}).(*Context)
	return h
}

// Running returns the handler whose context ctx is, or else whose fiber or goroutine
// this is. It returns nil if that handler has returned.
func Running(ctx context.Context) *Context {
	h := Of(ctx)
	if h == nil || h.Returned() {
		h, _ = sched.CurrentLifetime(sched.CurrentParker()).(*Context)
	}
	if h == nil || h.Returned() {
		return nil
	}
	return h
}
