package engine

import (
	"runtime/pprof"
	"slices"

	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// maxTurns is how many turns an inbox asks for at once.
const maxTurns = 64

// serving is the part of a connection that takes the peer's calls.
type serving struct {
	lastID   uint64
	caughtUp sched.Cond // lastID has grown
	inbound  mux.Table[Inbound]
	bindings []*binding
	declared int // bytes that the peer has made this side remember
	unpaused sched.Cond
	inboxes  []*inbox
	credit   mux.Credit
	spares   *spares
	gate     gate
	// Of the inbound calls.
	running, servedStreams int
	awaited                int // running, and not one-way
}

// An inbox holds one connection's calls to one loop, or to one parallel
// method, until they start. It is posted to the loop once for each of them,
// and each of those turns starts whichever call is first.
type inbox struct {
	conn     *conn
	loop     *sched.Loop
	calls    ring.List[Inbound]
	length   int
	turns    int // posted, and yet to run
	reserved int // those of them that have room kept
	touched  bool
	run      func()
}

func (c *conn) inbox(e *Export) *inbox {
	l, protobuf := e.Loop(), e.Desc().Protos != nil
	at := slices.IndexFunc(c.inboxes, func(b *inbox) bool { return b.loop == l })
	if at >= 0 && l != nil {
		return c.inboxes[at]
	}
	b := &inbox{conn: c, loop: l}
	b.run = func() {
		if protobuf {
			sched.GrowStack[sched.ProtoStack]()
		} else {
			sched.GrowStack[sched.CallStack]()
		}
		b.Run()
	}
	c.inboxes = append(c.inboxes, b)
	return b
}

func (b *inbox) push(in *Inbound) {
	b.calls.Push(&in.inboxLink, in)
	b.length++
}

func (b *inbox) remove(in *Inbound) {
	if in.inboxLink.Linked() {
		in.inboxLink.Remove()
		b.length--
	}
}

// next returns the call whose turn it is, if that is ready.
func (b *inbox) next() *Inbound {
	if in := b.calls.Front(); in != nil && in.state == inQueued && !b.conn.congested(in.binding) {
		return in
	}
	return nil
}

// pump asks for turns for the next calls that have none, and reports whether there were any.
func (b *inbox) pump() bool {
	most := min(b.length, maxTurns)
	if !b.conn.largeReplies.Empty() {
		most = min(most, limits.MinInTransit) // the rest may have to wait again
	}
	if most <= b.turns || b.next() == nil {
		return false
	}
	wanted := min(most, b.conn.roomOrWait()+b.reserved) - b.turns
	if wanted <= 0 {
		return false
	}
	b.turns += wanted
	if b.loop != nil {
		b.loop.PostTimes(b, wanted)
		return true
	}
	if b.conn.gate.shut {
		b.reserve(wanted)
	}
	for range wanted {
		b.conn.node.host.Go(sched.Application, b.run)
	}
	return true
}

// Run is one turn.
func (b *inbox) Run() {
	c := b.conn
	c.lock.Lock()
	b.turns--
	in := b.next()
	if in != nil && !in.admit() {
		in = nil
	}
	reserved := b.reserved > 0
	if reserved {
		if b.reserve(-1); in == nil {
			c.awaitHandler() // its other inboxes can use the room
		}
	}
	if b.turns == 0 || b.loop == nil {
		b.pump()
	}
	c.lock.Unlock()
	if in == nil || reserved {
		c.node.passRoom() // which may have been meant for this turn
	}
	if in == nil {
		return
	}
	if b.loop != nil {
		b.loop.Perform(&in.method().Handling)
		b.loop.Enter(in.ctx)
		in.serve()
		return
	}
	pprof.SetGoroutineLabels(in.binding.endpoint.Handler.labels)
	if c.node.host.Simulated() {
		c.node.host.Yield() // real goroutines can overtake one another here
	}
	sched.RunWithin(in.ctx, in.serve)
}

// Performs implements sched.Performer.
func (*inbox) Performs() {}

// Calls wait to start while more than this is waiting to be written.
const maxUnsent = 4 << 20

// congested holds calls back while the peer is slow to take their replies,
// which need no credit and would otherwise pile up without bound.
func (c *conn) congested(b *binding) bool {
	return c.ordered.Bytes() > maxUnsent || b.paused.Load() || c.largeReplies.Full() && b.largeReply.Load() > 0
}
