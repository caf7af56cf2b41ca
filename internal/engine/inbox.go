package engine

import (
	"errors"
	"math"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// serving is the part of a connection that takes the peer's calls.
type serving struct {
	lastID   uint64
	caughtUp sched.Cond // lastID has grown
	inbound  mux.Table[Inbound]
	bindings []*binding
	declared int // bytes that the peer has made this side remember
	unpaused sched.Cond
	inboxes  []*inbox
	owed     []int // credit not yet returned, by window
	spares   *spares
	budget   int // the peer's, as last announced
	gate     gate
	// Of the inbound calls.
	running, servedStreams int
	awaited                int // running, and not one-way
	unary                  int // running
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

func (c *conn) inbox(l *sched.Loop) *inbox {
	at := slices.IndexFunc(c.inboxes, func(b *inbox) bool { return b.loop == l })
	if at >= 0 && l != nil {
		return c.inboxes[at]
	}
	b := &inbox{conn: c, loop: l}
	b.run = func() {
		sched.GrowStack[sched.CallStack]()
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
	if b.conn.largeReplies.count > 0 {
		most = min(most, minUnsentLarge) // the rest may have to wait again
	}
	if most <= b.turns || b.next() == nil {
		return false
	}
	wanted := min(most, b.conn.unaryRoom(b.calls.Front().binding), b.conn.roomOrWait()+b.reserved) - b.turns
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
			c.node.waitlist.join(c) // its other inboxes can use the room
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
		b.loop.Perform(&in.method().handling)
		b.loop.Enter(in.ctx)
		in.serve()
		return
	}
	pprof.SetGoroutineLabels(in.binding.endpoint.labels)
	if c.node.host.Simulated() {
		c.node.host.Yield() // real goroutines can overtake one another here
	}
	sched.RunWithin(in.ctx, in.serve)
}

// Performs implements sched.Performer.
func (*inbox) Performs() {}

// congested holds calls back while the peer is slow to take their replies,
// which need no credit and would otherwise pile up without bound.
func (c *conn) congested(b *binding) bool {
	return c.ordered.Bytes() > maxUnsent || b.paused.Load() || c.largeReplies.full(c) && b.largeReply.Load() > 0 || c.unaryRoom(b) <= 0
}

func (r *reading) onCall(f *frame.Frame) error {
	c, limits := r.conn, &r.node.limits
	switch {
	case r.onBulk || c.isOurs(f.ID) || f.ID <= c.lastID || f.Method >= uint64(len(c.bindings)) || f.Window >= maxWindows,
		f.Size > 0 && len(f.Payload) > 0:
		return frame.ErrMalformed
	case f.Size > uint64(limits.Message) || len(f.Payload) > limits.Message || len(f.Metadata) > limits.Metadata:
		return errors.New("a call is over the announced limits")
	case c.drain.Got(frame.Last) && c.theirs.Features&frame.FeatureCallbacks == 0:
		return errors.New("a call came after the last one")
	case c.refusals > maxUnsentRefusals:
		return errors.New("the peer ignores its credit and reads no replies")
	}
	c.lastID = f.ID
	in := c.newInbound(c.bindings[f.Method])
	in.id, in.window, in.movable = f.ID, uint16(f.Window), f.Flags&frame.Movable != 0
	in.cost = int32(int(f.Size) + len(f.Payload) + len(f.Metadata) + callOverhead)
	if r.node.config.Telemetry != nil {
		in.observe(r.arrival(), f.Metadata)
	} else if len(f.Metadata) > 0 {
		in.ctx.extras().metadata = slices.Clone(f.Metadata)
	}
	if err := in.vet(f); err != nil {
		in.observeFailure(err)
		c.returnCredit(in)
		c.sendRefusal(in.id, err)
		c.recycle(in)
		return nil
	}
	in.began = c.node.stamp()
	if f.Timeout != 0 {
		in.ctx.deadline = r.arrival().Add(time.Duration(min(f.Timeout, math.MaxInt64/1000)) * time.Microsecond)
	}
	if len(f.Payload) <= len(in.small) {
		in.request = append(in.small[:0], f.Payload...)
	} else {
		in.setRequest(buffer.Of(f.Payload))
	}
	in.hold(int(in.cost) - int(f.Size))
	c.inbound.Add(in.id, in)
	c.noteLoad()
	if in.method().Shape > OneWay {
		c.servedStreams++
		in.stream = newStream(c.node)
		in.ctx.extras().stream = in.stream
		in.stream.attach(c, in.id)
	}
	b := in.binding.inbox
	if f.Size > 0 {
		in.state = inAssembling
		// An ordered call keeps its place while its request arrives.
		if f.Window&1 != 0 || b.loop == nil {
			return nil
		}
	}
	b.push(in)
	r.touch(b)
	return nil
}

// arrival is the time of this batch.
func (r *reading) arrival() time.Time {
	if r.now.IsZero() {
		r.now = time.Now()
	}
	return r.now
}

// vet refuses what it can before the call is queued.
func (in *Inbound) vet(f *frame.Frame) *status.Error {
	c := in.conn
	if err := c.resolve(in.binding); err != nil {
		return err
	}
	end := in.binding.endpoint
	// It took the credit of another queue than its own, and so may be out of turn.
	if f.Flags&frame.Contended != 0 && f.Window/2 != end.export.queue {
		return status.Errorf(status.Unavailable, "%s was not registered yet when the call was made", end.Method.Service.Name)
	}
	if in.movable && isStuck(end.export.loop) {
		c.sendStuck(end.export.queue, true) // the refusal may be ahead of the news
		return errStuck
	}
	if limit := c.node.limits.ConnectionStreams; end.Method.Shape > OneWay && c.servedStreams >= limit {
		return status.Errorf(status.ResourceExhausted, "the connection has %d streams, and the server's limit is %d", c.servedStreams, limit)
	}
	return c.lock.memory.Afford(int(in.cost), "receiver")
}

func (r *reading) onBody(f *frame.Frame) error {
	in := r.inbound.Get(f.ID)
	if in == nil || in.state != inAssembling {
		return nil
	}
	body, err := r.parts.Finish(f, nil)
	if err != nil {
		return err
	}
	if body.Size() != int(in.cost-in.held) {
		return errors.New("a request does not have its declared size")
	}
	in.hold(body.Size())
	in.setRequest(body)
	in.state = inQueued
	if !in.inboxLink.Linked() {
		in.binding.inbox.push(in)
	}
	r.touch(in.binding.inbox)
	return nil
}

func (r *reading) onCancel(f *frame.Frame) {
	if r.isOurs(f.ID) {
		return
	}
	r.bulk.Drop(f.ID)
	r.forgetEnded(f.ID)
	if in := r.inbound.Get(f.ID); in != nil {
		if f.Flags&frame.Expired != 0 && !in.ctx.deadline.IsZero() {
			// The handler's own deadline is a moment away, and is the better error.
			in.drop(errCallerExpired, false)
		} else {
			in.drop(errCallerGaveUp, true)
		}
	}
}

var (
	errCallerGaveUp  = status.Errorf(status.Canceled, "the caller cancelled the call")
	errCallerExpired = status.Errorf(status.DeadlineExceeded, "the caller's deadline has passed")
)

// returnCredit gives back what a call took, in amounts that are worth a frame.
func (c *conn) returnCredit(in *Inbound) {
	number := uint64(in.window)
	for uint64(len(c.owed)) <= number {
		c.owed = append(c.owed, 0)
	}
	if c.owed[number] += int(in.cost); c.owed[number] >= windowSize(number, c.budget)/8 {
		c.payCredit(number)
	}
}

func (c *conn) payCredit(window uint64) {
	if owed := &c.owed[window]; *owed > 0 {
		c.send(&frame.Frame{Kind: frame.Credit, Window: window, Size: uint64(*owed)})
		*owed = 0
	}
}

func (c *conn) sendRefusal(id uint64, err *status.Error) {
	c.refusals++
	c.send(&frame.Frame{Kind: frame.Reply, ID: id, Status: status.EncodePlain(err.Code, err.Text, true)})
}
