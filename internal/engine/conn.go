package engine

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A conn carries calls both ways. Small frames go in the ordered lane, and
// large messages and streams in the bulk lane. On a transport with one lane,
// ordered frames go ahead of waiting bulk ones.
type conn struct {
	node      *Node
	link      *link
	transport transport.Conn
	frames    *frame.Reader // of the ordered lane
	serial    uint64
	dialer    *Peer // nil if the connection was accepted
	caller    *Peer // what handlers call back through
	identity  Identity
	theirs    greeting
	wake      [2]sched.Signal // the lanes' writers
	cork      cork
	bulkLane  int
	real      bool        // over a network
	ample     atomic.Bool // out should be written without waiting for more
	busy      atomic.Bool // several calls are in flight
	heard     atomic.Bool // something was read since keepAlive last looked

	// The rest is guarded by link.
	closed     *Error
	refusal    *Error // why no new call may be sent
	superseded bool
	drain      drainState
	stopAge    func() bool

	stopPing func() bool

	// Outgoing calls.
	nextID        uint64
	calls         table[Call]
	methods       map[*Method]*outMethod
	lastMethod    *outMethod
	posted        int // bytes of replies that wait for their callbacks
	pausedMethods int
	routes        map[string]uint64
	windows       map[uint64]*window

	// Incoming calls.
	lastID   uint64
	caughtUp sched.Cond // lastID has grown
	inbound  table[Inbound]
	bindings []*binding
	declared int // bytes that the peer has made this side remember
	unpaused sched.Cond
	inboxes  []*inbox
	owed     []int // credit not yet returned, by window
	spares   *spares
	budget   int // the peer's, as last announced
	gate     gate
	running  int
	awaited  int // running handlers that are not one-way
	serving  int // streams among the inbound calls

	// Calls of either kind.
	streams  map[uint64]*Stream
	partials map[uint64]*partial
	growth   int // of the streams' receive windows
	unread   unread

	// Bytes to write.
	out       *Buffer
	outFrames int
	usualOut  int // room enough for recent writes
	refusals  int // in out
	flows     map[uint64]*flow
	flowTurns ring.List[flow]
	heldFlows ring.List[flow] // until a large message has been sent
	halfSent  int             // the sizes of the large messages that have begun
	// The large messages among the flows.
	largeReplies, largeItems backlog
}

func newConn(l *link, t transport.Conn, dialer *Peer) *conn {
	c := &conn{
		node: l.node, link: l, transport: t, dialer: dialer,
		frames:   frame.NewReader(t.Lanes()[0]),
		bulkLane: len(t.Lanes()) - 1,
		serial:   l.node.epochs.Add(1),
		theirs:   greeting{budget: noBudget},
		nextID:   2,
		methods:  map[*Method]*outMethod{},
		routes:   map[string]uint64{},
		windows:  map[uint64]*window{},
		streams:  map[uint64]*Stream{},
		partials: map[uint64]*partial{},
		flows:    map[uint64]*flow{},
	}
	_, c.real = t.(transport.Path)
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
	c.link.lock()
	if c.drain.greeted = true; n.drainCtx.Err() != nil {
		c.askToGo()
	}
	if age := n.config.MaxConnectionAge; age > 0 && c.dialer == nil && c.closed == nil {
		// Spread out, so that connections made together do not return together.
		age -= time.Duration(n.host.Uint64() % uint64(age/10+1))
		c.stopAge = n.host.AfterFunc(age, c.leave)
	}
	if !c.transport.KeepsAlive() && c.closed == nil {
		c.keepAlive()
	}
	c.link.unlock()
	if c.bulkLane != 0 {
		n.host.Go(sched.Plumbing, func() { c.write(c.bulkLane) })
		n.host.Go(sched.Plumbing, func() { c.read(frame.NewReader(c.transport.Lanes()[c.bulkLane]), true) })
	}
	c.read(c.frames, false)
}

func stopAll(timers ...func() bool) {
	for _, stop := range timers {
		if stop != nil {
			stop()
		}
	}
}

// closeSoon is close for callers that hold the link or may not wait.
func (c *conn) closeSoon(reason *Error) { c.node.host.Go(sched.Plumbing, func() { c.close(reason) }) }

// close ends the connection and every call on it.
func (c *conn) close(reason *Error) {
	c.link.lock()
	if c.closed != nil {
		c.link.unlock()
		return
	}
	code := Unavailable
	if reason == errNodeClosed {
		code = Canceled
	}
	c.closed = Errorf(code, "the connection to %s ended: %s", c.caller.addr, detail(reason))
	stopAll(c.stopAge, c.stopPing)
	stopAll(c.gate.stopCheck)
	c.retire(failure(c.closed, true), true)
	c.reportEnd(reason)
	c.node.orphans.update(c)
	c.allowRedial()
	if p := c.dialer; p != nil && p.draining == c {
		p.draining = nil
	}
	unknown := Errorf(code, "%s; the call's outcome is unknown", detail(c.closed))
	for _, call := range c.calls.sorted() {
		c.settle(call, unknown)
	}
	for _, in := range c.inbound.sorted() {
		in.drop(c.closed, true)
	}
	for _, id := range slices.Sorted(maps.Keys(c.flows)) {
		c.dropFlow(id)
	}
	c.takeOut().release()
	c.inboxes, c.bindings = nil, nil
	c.link.tell()
	c.caughtUp.Broadcast()
	c.unpaused.Broadcast()
	c.largeReplies.waiters.Broadcast()
	c.largeItems.waiters.Broadcast()
	c.unread.wanted.waiters.Broadcast()
	opened := c.drain.greeted
	c.link.unlock()
	if opened {
		c.debug("rpcgen: a connection ended", "error", reason)
	}
	for i := range c.wake {
		c.wake[i].Raise()
	}
	c.node.presence.depart(c)
	c.transport.Close(detail(reason))
	c.node.forget(c)
}
