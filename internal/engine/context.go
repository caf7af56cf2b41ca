package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// A HandlerContext is the context of an incoming call. It is not the standard
// library's because the handler's return must not cancel it, and an uncancelled
// one of those stays in memory until its deadline.
type HandlerContext struct {
	binding  *binding
	deadline time.Time
	rare     atomic.Pointer[contextExtras]
	returned atomic.Bool
	replied  atomic.Bool // a one-way call has been acknowledged
}

// contextExtras is the part that most calls never need.
type contextExtras struct {
	metadata    []byte
	observation *Observation
	stream      *Stream
	stopOrphan  func() bool // guarded by the link

	mu            sync.Mutex
	done          chan struct{}
	err           error
	dependents    ring.List[dependent]
	stopTimer     func() bool
	lingering     bool // the node's lingerers have done
	sentHeader    bool
	replyMetadata []byte
}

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

func (h *HandlerContext) expired() bool { return !h.deadline.IsZero() && time.Until(h.deadline) <= 0 }

// Deadline implements context.Context.
func (h *HandlerContext) Deadline() (time.Time, bool) { return h.deadline, !h.deadline.IsZero() }

// Done implements context.Context.
func (h *HandlerContext) Done() <-chan struct{} {
	x := h.extras()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.done == nil {
		x.done = make(chan struct{})
		if x.err == nil && h.expired() {
			x.err = context.DeadlineExceeded
		}
		if x.err != nil {
			close(x.done)
		}
		h.schedule(x)
	}
	return x.done
}

// Err implements context.Context.
func (h *HandlerContext) Err() error {
	if x := h.rare.Load(); x != nil {
		x.mu.Lock()
		err, orphaned := x.err, x.lingering && isClosed(x.done)
		x.mu.Unlock()
		if err != nil {
			return err
		}
		if orphaned && !h.expired() {
			return h.end(context.Canceled)
		}
	}
	if h.expired() {
		return h.end(context.DeadlineExceeded)
	}
	return nil
}

// AfterFunc lets package context derive contexts from this one without a goroutine.
func (h *HandlerContext) AfterFunc(f func()) (stop func() bool) {
	h.Done()
	x, d := h.extras(), &dependent{notify: f}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.err != nil {
		go f()
		return func() bool { return false }
	}
	x.dependents.Push(&d.link, d)
	h.schedule(x)
	return func() bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		waiting := d.link.Linked()
		d.link.Remove()
		h.schedule(x)
		return waiting
	}
}

// schedule sees to it that done closes at the deadline. A timer keeps the call
// in memory, so there is one only while the handler or a dependent needs it.
func (h *HandlerContext) schedule(x *contextExtras) {
	n := h.binding.conn.node
	needed := x.done != nil && x.err == nil && !h.deadline.IsZero()
	timed := needed && (!h.returned.Load() || x.dependents.Front() != nil || n.host.Simulated())
	if timed && x.stopTimer == nil {
		x.stopTimer = n.host.AfterFunc(time.Until(h.deadline), func() { _ = h.end(context.DeadlineExceeded) })
	} else if !timed && x.stopTimer != nil {
		x.stopTimer()
		x.stopTimer = nil
	}
	if needed && !timed && !x.lingering {
		x.lingering = true
		n.lingerers.add(h.deadline, x.done)
	}
}

func (h *HandlerContext) cancel() { _ = h.end(context.Canceled) }

// end returns the context's error, which is err unless it had ended already.
func (h *HandlerContext) end(err error) error {
	x := h.extras()
	x.mu.Lock()
	if x.err != nil {
		defer x.mu.Unlock()
		return x.err
	}
	x.err = err
	if x.lingering {
		h.binding.conn.node.lingerers.close(x.done)
	} else if x.done != nil {
		close(x.done)
	}
	h.schedule(x)
	var notify []func()
	for d := x.dependents.Pop(); d != nil; d = x.dependents.Pop() {
		notify = append(notify, d.notify)
	}
	x.mu.Unlock()
	for _, f := range notify {
		f()
	}
	return err
}

// markReturned is called when the handler has returned. It gives the response's metadata.
func (h *HandlerContext) markReturned() []byte {
	h.returned.Store(true)
	x := h.rare.Load()
	if x == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	h.schedule(x)
	return x.replyMetadata
}

type handlerKey struct{}

// Value implements context.Context.
func (h *HandlerContext) Value(key any) any {
	if _, ours := key.(handlerKey); ours {
		return h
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
	h, _ := ctx.Value(handlerKey{}).(*HandlerContext)
	return h
}

// Caller returns the peer that calls back over this call's connection.
func (h *HandlerContext) Caller() *Peer { return h.binding.conn.caller }
