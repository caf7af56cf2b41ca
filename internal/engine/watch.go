package engine

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Registering with a context costs as much as the rest of a call. So among many
// calls, most of which will soon be over, the engine polls a context at first.
const (
	pollAmong  = 8
	pollPeriod = 2 * time.Millisecond
	maxPolls   = 10
)

// watches are guarded by the peer's lock.
type watches struct {
	shared  map[<-chan struct{}]*watch
	young   ring.List[Call]
	polling bool
}

// A watch abandons the calls that share a context when it ends. Sharing it
// keeps a burst of async calls from registering with that context one by one.
type watch struct {
	done  <-chan struct{}
	calls ring.List[Call]
	stop  func() bool
}

// watch takes the connection that c is about to be sent on, or nil if c must wait.
func (l *peerLock) watch(c *Call, on *conn) {
	switch {
	case c.watcher == nobodyWatches || c.ctx == context.Background():
	case on != nil && on.tuned && on.calls.Len() >= pollAmong:
		c.polled = true
		l.watches.young.Push(&c.watchLink, c)
		if !l.watches.polling {
			l.watches.polling = true
			l.node.host.AfterFunc(pollPeriod, l.poll)
		}
	case c.watcher == EngineWatches:
		l.register(c)
	}
}

func (l *peerLock) poll() {
	l.Lock()
	defer l.Unlock()
	for c := range l.watches.young.All() {
		if err := c.ctx.Err(); err != nil {
			c.abandonLocked(status.Interrupted(c.ctx, err))
		} else if c.polls++; c.polls == maxPolls {
			c.watchLink.Remove()
			l.register(c)
		}
	}
	if l.watches.polling = l.watches.young.Front() != nil; l.watches.polling {
		l.node.host.AfterFunc(pollPeriod, l.poll)
	}
}

func (l *peerLock) register(c *Call) {
	done := c.ctx.Done()
	if done == nil {
		return
	}
	w := l.watches.shared[done]
	if w == nil {
		w = l.newWatch(c.ctx, done)
	}
	c.watch = w
	w.calls.Push(&c.watchLink, c)
}

func (l *peerLock) newWatch(ctx context.Context, done <-chan struct{}) *watch {
	w := &watch{done: done}
	// Under a wrapper, package context would watch a handler's context with a goroutine.
	if h := HandlerOf(ctx); h != nil && h.Done() == done {
		ctx = h
	}
	w.stop = l.node.host.OnDone(ctx, func() {
		err := status.Interrupted(ctx, ctx.Err())
		l.Lock()
		defer l.Unlock()
		for c := w.calls.Front(); c != nil; c = w.calls.Front() {
			c.abandonLocked(err)
		}
	})
	if l.watches.shared == nil {
		l.watches.shared = map[<-chan struct{}]*watch{}
	}
	l.watches.shared[done] = w
	return w
}

func (l *peerLock) unwatch(c *Call) {
	c.watchLink.Remove()
	if w := c.watch; w != nil {
		if c.watch = nil; w.calls.Front() == nil {
			w.stop()
			delete(l.watches.shared, w.done)
		}
	}
}
