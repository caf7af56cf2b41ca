package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/watch"
)

// A peerLock guards a peer, its connections and all their calls. Work that must
// not run under it is queued, and done by Unlock.
type peerLock struct {
	node *Node
	mu   sync.Mutex

	finished, lastFinished *Call
	refused                []*observe.Call
	yield                  bool // to a writer
	wake                   *sched.Signal
	eager                  *lane // to write to, in place of waking its writer

	watches watch.Set[Call]
	room    sched.Cond // a send queue has shrunk, or a connection has come or gone
	queued  int        // calls in send queues
	memory  buffer.Share
	blocked int // handlers that wait for room

	anyStuck atomic.Bool // some loop of the peer is stuck
}

func newPeerLock(n *Node) *peerLock {
	l := &peerLock{node: n, memory: n.memory.Share()}
	l.watches = watch.Set[Call]{Host: n.host, Lock: l, Abandon: (*Call).abandonLocked,
		Inspect: func(c *Call) (context.Context, *watch.Entry[Call]) { return c.ctx, &c.watch }}
	return l
}

func (l *peerLock) Lock() { l.mu.Lock() }

func (l *peerLock) Unlock() {
	if l.finished == nil && l.wake == nil && !l.yield && l.refused == nil && l.eager == nil {
		l.mu.Unlock()
		return
	}
	var w write
	eager := l.eager
	if l.eager = nil; eager != nil {
		w = eager.take()
	}
	c, refused, wake, yield := l.finished, l.refused, l.wake, l.yield
	l.finished, l.lastFinished, l.refused, l.wake, l.yield = nil, nil, nil, nil, false
	l.mu.Unlock()
	if wake != nil {
		wake.Raise()
	}
	if len(w.batch) > 0 {
		eager.writeEagerly(w)
	}
	// A simulated fiber that yielded would give up its loop, which a real one keeps.
	if yield && (!l.node.host.Simulated() || sched.CurrentLoop() == nil) {
		l.node.host.Yield()
	}
	if c != nil {
		deliver(c)
	}
	for _, o := range refused {
		o.Begin()
		o.End(o.Failure)
	}
}

// await waits for s with the peer's lock released.
func (l *peerLock) await(ctx context.Context, s *sched.Signal, reason string) error {
	l.Unlock()
	defer l.Lock()
	return s.Wait(ctx, reason)
}

// raise wakes whoever waits for s, once the lock is free.
func (l *peerLock) raise(s *sched.Signal) {
	if l.wake != nil && l.wake != s {
		l.wake.Raise()
	}
	l.wake = s
}

// watch takes the connection that c is about to be sent on, or nil if c must wait.
func (l *peerLock) watch(c *Call, on *conn) {
	switch {
	case c.watcher == NobodyWatches || c.ctx == context.Background():
	case on != nil && on.tuned && on.calls.Len() >= watch.PollAmong:
		c.polled = true
		l.watches.Poll(c, &c.watch)
	case c.watcher == EngineWatches:
		l.watches.Register(c)
	}
}

// finish ends c, which is in no queue and on no connection any more.
func (l *peerLock) finish(c *Call, err *status.Error) {
	l.watches.Remove(&c.watch)
	l.node.countNested(c, -1)
	c.body.Release()
	c.body, c.state = nil, callFinished
	if err != nil {
		c.err = err
	}
	if l.finished == nil {
		l.finished = c
	} else {
		l.lastFinished.nextFinished = c
	}
	l.lastFinished = c
}
