package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// memoryGrain is how far a link's share of Node.memory may be out of date.
// Without it every call would touch that one counter four times.
const memoryGrain = 4 << 10

// A link is the lock over a peer, its connections and all their calls. Work
// that must not run under it is queued, and done by unlock.
type link struct {
	node *Node
	mu   sync.Mutex

	finished, lastFinished *Call
	yield                  bool // to a writer
	wake                   *sched.Signal

	watches watches
	room    sched.Cond // a send queue has shrunk, or a connection has come or gone
	queued  int        // calls in send queues
	memory  int        // bytes held for this peer
	told    int        // how much of that Node.memory includes
	blocked int        // handlers that wait for room

	anyStuck atomic.Bool // some loop of the peer is stuck
}

func (l *link) lock() { l.mu.Lock() }

func (l *link) unlock() {
	c, wake, yield := l.finished, l.wake, l.yield
	if c == nil && wake == nil && !yield {
		l.mu.Unlock()
		return
	}
	l.finished, l.lastFinished, l.wake, l.yield = nil, nil, nil, false
	l.mu.Unlock()
	if wake != nil {
		wake.Raise()
	}
	if yield {
		l.node.host.Yield()
	}
	if c != nil {
		deliver(c)
	}
}

// await waits for s with the link unlocked.
func (l *link) await(ctx context.Context, s *sched.Signal, reason string) error {
	l.unlock()
	defer l.lock()
	return s.Wait(ctx, reason)
}

// raise wakes a writer once it can take the lock.
func (l *link) raise(s *sched.Signal) {
	if l.wake != nil && l.wake != s {
		l.wake.Raise()
	}
	l.wake = s
}

// charge counts bytes that are now held, or with a negative n, freed.
func (l *link) charge(n int) {
	l.memory += n
	if drift := l.memory - l.told; drift > memoryGrain || drift < -memoryGrain {
		l.tell()
	}
}

func (l *link) tell() {
	l.node.memory.Add(int64(l.memory - l.told))
	if l.memory >= busyMemory && l.told < busyMemory {
		l.node.busyLinks.Add(1)
	} else if l.memory < busyMemory && l.told >= busyMemory {
		l.node.busyLinks.Add(-1)
	}
	l.told = l.memory
}

// afford checks that n more bytes fit the node's memory limit. What this peer
// already holds counts twice, so that the greediest peer is refused first and
// the others are still served.
func (l *link) afford(n int, side string) *Error {
	used, limit := int(l.node.memory.Load()), l.node.limits.Memory
	if used+l.memory+n <= limit {
		return nil
	}
	return Errorf(ResourceExhausted, "%d more bytes are over this peer's share of the %s's memory limit of %d (%d in use, %d of them for this peer)",
		n, side, limit, used, l.memory)
}

// finish ends c, which is in no queue and on no connection any more.
func (l *link) finish(c *Call, err *Error) {
	l.unwatch(c)
	l.node.countNested(c, -1)
	c.body.release()
	c.body, c.state = nil, callFinished
	if err != nil {
		c.err = err
	}
	if c.began != 0 {
		c.report(err)
	}
	if l.finished == nil {
		l.finished = c
	} else {
		l.lastFinished.nextFinished = c
	}
	l.lastFinished = c
}
