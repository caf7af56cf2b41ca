package engine

import (
	"log/slog"
	"time"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A conn carries calls both ways. Small frames go in the ordered lane, and
// large messages and streams in the bulk lane. On a transport with one lane,
// ordered frames go ahead of waiting bulk ones.
type conn struct {
	node      *Node
	lock      *peerLock
	transport transport.Conn
	frames    *frame.Reader // of the ordered lane
	keepAlive transport.KeepAlive
	origin
	output

	// The rest is guarded by the peer's lock.
	life
	calling
	serving
	streaming
	parts mux.Assembler
}

// life is how far a connection is between its greeting and its end.
type life struct {
	greeted    bool
	drain      mux.Drain
	refusal    *status.Error // why no new call may be sent
	superseded bool
	closed     *status.Error
	stopAge    func() bool
}

func newConn(l *peerLock, t transport.Conn, dialer *Peer) *conn {
	n := l.node
	c := &conn{
		node: n, lock: l, transport: t, frames: frame.NewReader(t.Lanes()[0]),
		origin:    origin{serial: n.epochs.Add(1), dialer: dialer, theirs: frame.Greeting{Budget: mux.NoBudget}},
		calling:   calling{nextID: 2, methods: map[*desc.Method]*outMethod{}, routes: map[string]uint64{}, windows: map[uint64]*window{}},
		streaming: streaming{streams: map[uint64]*carrier{}},
		parts:     mux.Assembler{Memory: &l.memory, MaxMessage: n.limits.Message},
	}
	c.setBridge()
	_, overNetwork := t.(transport.Path)
	c.tuned = overNetwork || n.config.Tuned
	c.lanes, c.batcher.Clock, c.batcher.Push = newLanes(c), n.clock, c.tuned
	c.ordered.Memory, c.bulk.Memory, c.bulk.Removed, c.bulk.Budget = &l.memory, &l.memory, c.removedFromBulk, mux.NoBudget
	c.largeReplies.Budget, c.largeItems.Budget, c.unread.Wanted.Budget = &c.theirs.Budget, &c.theirs.Budget, &c.theirs.Budget
	addr := t.RemoteAddr()
	if dialer != nil {
		c.nextID, addr = 1, dialer.addr
	}
	c.caller = newPeer(l, addr)
	c.caller.conn, c.caller.bound, c.caller.ended = c, true, new(sched.Cell[struct{}])
	c.caller.health.Store(connected)
	return c
}

// isOurs reports whether this side made the call: the dialer's are the odd ones.
func (c *conn) isOurs(id uint64) bool { return id&1 == c.nextID&1 }

// serve reads the ordered lane of a greeted connection until it ends.
func (c *conn) serve() {
	n := c.node
	c.debug("rpcgen: a connection opened")
	c.lock.Lock()
	if c.greeted = true; n.drainCtx.Err() != nil {
		c.askToGo()
	}
	if n.config.MaxConnectionAge > 0 && c.dialer == nil && c.closed == nil {
		c.stopAge = n.host.AfterFunc(n.ConnectionAge(), c.leave)
	}
	if !c.transport.KeepsAlive() && c.closed == nil {
		c.keepAlive.Start(n.host, n.config.Timings, c.lock, func() { c.send(&frame.Frame{Kind: frame.Ping}) }, func(silence time.Duration) {
			c.closeSoon(status.Errorf(status.Unavailable, "nothing was heard for %v", silence.Round(time.Second)))
		})
	}
	c.lock.Unlock()
	if c.upstream != nil {
		n.host.OnDone(c.upstream.usable, c.leave)
		return
	}
	if bulk := &c.lanes[len(c.lanes)-1]; !bulk.ordered {
		n.host.Go(sched.Plumbing, bulk.write)
		n.host.Go(sched.Plumbing, func() { c.read(bulk, frame.NewReader(bulk.home), nil) })
	}
	c.read(&c.lanes[0], c.frames, nil)
}

// ConnectionAge returns how long a newly accepted connection may last, or zero for no limit.
// Ages are spread out, so that connections made together do not return together.
func (n *Node) ConnectionAge() time.Duration {
	age := max(n.config.MaxConnectionAge, 0)
	return age - time.Duration(n.host.Uint64()%uint64(age/10+1))
}

// debug logs an event in the connection's life. The peer's lock must not be held.
func (c *conn) debug(message string, args ...any) {
	if log := c.node.log; log.Enabled(c.node.ctx, slog.LevelDebug) {
		log.Debug(message, append([]any{"peer", c.caller.addr, "identity", c.identity.Name, "dialled", c.dialer != nil}, args...)...)
	}
}

// closeSoon is close for callers that hold the lock or may not wait.
func (c *conn) closeSoon(reason *status.Error) {
	c.node.host.Go(sched.Plumbing, func() { c.close(reason) })
}

// close ends the connection and every call on it.
func (c *conn) close(reason *status.Error) {
	c.lock.Lock()
	if c.closed != nil {
		c.lock.Unlock()
		return
	}
	code := status.Unavailable
	if reason == errNodeClosed {
		code = status.Canceled
	}
	c.closed = status.Errorf(code, "the connection to %s ended: %s", c.caller.addr, status.Detail(reason))
	sched.StopAll(c.stopAge, c.gate.stopCheck)
	c.keepAlive.Stop()
	c.retire(status.Failure(c.closed, true), true)
	c.reportEnd(reason)
	c.noteOrphan()
	c.allowRedial()
	if p := c.dialer; p != nil && p.draining == c {
		p.draining = nil
	}
	unknown := status.Errorf(code, "%s; the call's outcome is unknown", status.Detail(c.closed))
	for _, call := range c.calls.Sorted() {
		c.settle(call, unknown)
	}
	for _, in := range c.inbound.Sorted() {
		in.drop(c.closed, true)
	}
	for i := range c.lanes {
		c.lanes[i].close()
	}
	c.bulk.DropAll()
	c.ordered.Take().Release()
	c.inboxes, c.bindings = nil, nil
	c.lock.memory.Sync()
	c.caughtUp.Broadcast()
	c.unpaused.Broadcast()
	c.largeReplies.Close()
	c.largeItems.Close()
	c.unread.Wanted.Close()
	opened := c.greeted
	c.lock.Unlock()
	if opened {
		c.debug("rpcgen: a connection ended", "error", reason)
	}
	if presence := c.node.presence; presence != nil {
		presence.Depart(c.caller)
	}
	c.caller.ended.Set(struct{}{}, c.closed)
	c.transport.Close(status.Detail(reason))
	c.node.forget(c)
}
