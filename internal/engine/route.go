package engine

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
)

// routeBox makes the public peer and group types satisfy the sealed Target.
type routeBox = opaque.Box[*Route]

// A Route says where calls go, a peer or one member of a group, and how.
type Route struct {
	node  *Node
	peer  *Peer
	group *Group

	Timeout time.Duration
	Hedge   time.Duration
}

// Node returns the node that the calls leave from.
func (r *Route) Node() *Node { return r.node }

// Start makes the asynchronous call that every other style is built on. It
// takes over body, the encoded request, or reports encodeErr in its place.
// Receiver hears the outcome exactly once, perhaps before Start returns.
//
// Start waits only for room in the send queue, and not if caller is a fiber.
func (r *Route) Start(ctx context.Context, caller sched.Parker, c *Call, m *Method, body *Buffer, encodeErr error, receiver Receiver) {
	c.method, c.body, c.receiver = m, body, receiver
	if err := r.launch(ctx, c, encodeErr, launch{watch: true, block: sched.LoopOf(caller) == nil}); err != nil {
		c.fail(err)
	}
}

type launch struct {
	watch bool // abandon the call when its context ends
	block bool // wait for room in the send queue
	// detachable calls are abandoned by their broadcast alone.
	detachable bool
}

// launch hands c to its peer or group, or returns why not. In that case c.fail must follow.
func (r *Route) launch(ctx context.Context, c *Call, encodeErr error, how launch) *Error {
	c.node, c.ctx = r.node, ctx
	if err := r.prepare(c, encodeErr); err != nil {
		c.peer = r.peer
		return failure(err, true)
	}
	// A timeout or an interceptor gives the call a context that its caller does not watch.
	derived := r.Timeout > 0 || len(r.node.config.ClientInterceptors) > 0
	if how.watch || derived && !how.detachable && c.method.Shape != OneWay {
		c.done = c.ctx.Done()
	}
	if r.group != nil {
		return r.group.balance(c, r.Hedge, how.block)
	}
	return r.peer.enqueue(c, how.block)
}

// prepare settles the call's context, and reads from it what must travel.
func (r *Route) prepare(c *Call, encodeErr error) error {
	n := r.node
	if r.Timeout > 0 {
		ctx, cancel := context.WithTimeout(c.ctx, r.Timeout)
		c.ctx = ctx
		c.observe(func(*Call) { cancel() })
	}
	if len(n.config.ClientInterceptors) > 0 {
		ctx, end, err := intercept(c.ctx, n, n.config.ClientInterceptors, CallInfo{Method: c.method, Peer: r.peer})
		c.ctx = ctx
		c.observe(func(c *Call) { end(c.error()) })
		if err != nil {
			return err
		}
	}
	if encodeErr != nil {
		return encodeErr
	}
	if err := c.ctx.Err(); err != nil {
		return Interrupted(c.ctx, err)
	}
	c.deadline, _ = c.ctx.Deadline()
	if out, ok := c.ctx.Value(outgoingKey{}).(*outgoing); ok {
		if len(out.metadata) > n.limits.Metadata {
			return overLimit("the metadata", len(out.metadata), n.limits.Metadata, "sender")
		}
		c.metadata = out.metadata
		if out.captured != nil {
			c.observe(func(c *Call) { out.captured.add(c.replyMetadata) })
		}
	}
	return nil
}

func (c *Call) error() error {
	if c.err == nil {
		return nil
	}
	return c.err
}

// observe shows f the finished call before its receiver sees it.
func (c *Call) observe(f func(*Call)) { c.receiver = observer{f, c.receiver} }

type observer struct {
	see  func(*Call)
	next Receiver
}

func (o observer) Receive(c *Call) {
	o.see(c)
	o.next.Receive(c)
}

// A syncCall is pooled by its node, and not globally, because its signal holds
// a channel that may belong to a synctest bubble.
type syncCall struct {
	Call
	finished sched.Signal
}

func (s *syncCall) Receive(*Call) { s.finished.Raise() }

// Invoke is Start, then park until the receiver resumes it.
func Invoke[Resp any](ctx context.Context, r *Route, m *Method, body *Buffer, encodeErr error, response *Message[Resp]) (Resp, error) {
	caller := sched.CurrentParker()
	onFiber := sched.LoopOf(caller) != nil
	s, ok := r.node.syncCalls.Get().(*syncCall)
	if !ok {
		s = new(syncCall)
	}
	s.method, s.body, s.receiver, s.unordered = m, body, s, true
	// A goroutine watches ctx itself, which is cheaper. A fiber does not, so
	// that cancellation travels even while its loop is stalled.
	waitCtx := ctx
	if onFiber {
		waitCtx = context.Background()
	}
	if err := r.launch(ctx, &s.Call, encodeErr, launch{watch: onFiber, block: !onFiber}); err != nil {
		s.fail(err)
		YieldFiber()
	}
	if err := s.finished.WaitAs(waitCtx, caller, m.awaiting); err != nil {
		s.abandon(Interrupted(waitCtx, err))
		s.finished.Block(m.awaiting)
	}
	v, err := response.Result(&s.Call)
	s.Call = Call{}
	r.node.syncCalls.Put(s)
	return v, err
}
