package engine

import (
	"context"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// inboundExtras is the part of an Inbound that most calls never need.
//
// The context is not the standard library's because the handler's return must
// not cancel it, and an uncancelled one stays in memory until its deadline.
type inboundExtras struct {
	metadata   []byte
	stopOrphan func() bool // guarded by the link

	mu            sync.Mutex
	done          chan struct{}
	err           error
	dependents    ring.List[dependent]
	stopTimer     func() bool
	lingering     bool // the node's lingerers have done
	replyMetadata []byte
}

// A dependent is a derived context, or a wait.
type dependent struct {
	link   ring.Link[dependent]
	notify func()
}

func (in *Inbound) extras() *inboundExtras {
	if in.rare.Load() == nil {
		in.rare.CompareAndSwap(nil, new(inboundExtras))
	}
	return in.rare.Load()
}

func (in *Inbound) expired() bool { return !in.deadline.IsZero() && time.Until(in.deadline) <= 0 }

// Deadline implements context.Context.
func (in *Inbound) Deadline() (time.Time, bool) { return in.deadline, !in.deadline.IsZero() }

// Done implements context.Context.
func (in *Inbound) Done() <-chan struct{} {
	x := in.extras()
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.done == nil {
		x.done = make(chan struct{})
		if x.err == nil && in.expired() {
			x.err = context.DeadlineExceeded
		}
		if x.err != nil {
			close(x.done)
		}
		in.schedule(x)
	}
	return x.done
}

// Err implements context.Context.
func (in *Inbound) Err() error {
	if x := in.rare.Load(); x != nil {
		x.mu.Lock()
		err, orphaned := x.err, x.lingering && isClosed(x.done)
		x.mu.Unlock()
		if err != nil {
			return err
		}
		if orphaned && !in.expired() {
			return in.end(context.Canceled)
		}
	}
	if in.expired() {
		return in.end(context.DeadlineExceeded)
	}
	return nil
}

// AfterFunc lets package context derive contexts from this one without a goroutine.
func (in *Inbound) AfterFunc(f func()) (stop func() bool) {
	in.Done()
	x, d := in.extras(), &dependent{notify: f}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.err != nil {
		go f()
		return func() bool { return false }
	}
	x.dependents.Push(&d.link, d)
	in.schedule(x)
	return func() bool {
		x.mu.Lock()
		defer x.mu.Unlock()
		waiting := d.link.Linked()
		d.link.Remove()
		in.schedule(x)
		return waiting
	}
}

// schedule sees to it that done closes at the deadline. A timer keeps the call
// in memory, so there is one only while the handler or a dependent needs it.
func (in *Inbound) schedule(x *inboundExtras) {
	n := in.conn.node
	needed := x.done != nil && x.err == nil && !in.deadline.IsZero()
	timed := needed && (!in.returned.Load() || x.dependents.Front() != nil || n.host.Simulated())
	if timed && x.stopTimer == nil {
		x.stopTimer = n.host.AfterFunc(time.Until(in.deadline), func() { _ = in.end(context.DeadlineExceeded) })
	} else if !timed && x.stopTimer != nil {
		x.stopTimer()
		x.stopTimer = nil
	}
	if needed && !timed && !x.lingering {
		x.lingering = true
		n.lingerers.add(in.deadline, x.done)
	}
}

func (in *Inbound) cancel() { _ = in.end(context.Canceled) }

// end returns the context's error, which is err unless it had ended already.
func (in *Inbound) end(err error) error {
	x := in.extras()
	x.mu.Lock()
	if x.err != nil {
		defer x.mu.Unlock()
		return x.err
	}
	x.err = err
	if x.lingering {
		in.conn.node.lingerers.close(x.done)
	} else if x.done != nil {
		close(x.done)
	}
	in.schedule(x)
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
func (in *Inbound) markReturned() []byte {
	in.returned.Store(true)
	x := in.rare.Load()
	if x == nil {
		return nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	in.schedule(x)
	return x.replyMetadata
}

type inboundKey struct{}

// Value implements context.Context.
func (in *Inbound) Value(key any) any {
	if _, ours := key.(inboundKey); ours {
		return in
	}
	return nil
}

// String keeps fmt from reading fields that other goroutines write.
func (in *Inbound) String() string { return "rpcgen handler context of " + in.method().fullName }

// InboundOf returns the call whose handler ctx belongs to, or nil.
func InboundOf(ctx context.Context) *Inbound {
	in, _ := ctx.Value(inboundKey{}).(*Inbound)
	return in
}

// Caller returns the peer that calls back over this call's connection.
func (in *Inbound) Caller() *Peer { return in.conn.caller }
