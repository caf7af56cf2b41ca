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

// start makes the asynchronous call that every other style is built on.
// Receiver hears the outcome exactly once, perhaps before start returns.
//
// It waits only for room in the send queue, and not if caller is a fiber.
func (o Outgoing) start(ctx context.Context, caller sched.Parker, c *Call, receiver Receiver) {
	c.receiver = receiver
	if err := o.launch(ctx, c, launch{watch: true, block: sched.LoopOf(caller) == nil}); err != nil {
		c.fail(err)
	}
}

type launch struct {
	watch bool // abandon the call when its context ends
	block bool // wait for room in the send queue
}

// launch hands c to its peer or group, or returns why not. In that case c.fail must follow.
func (o Outgoing) launch(ctx context.Context, c *Call, how launch) *Error {
	r := o.Route
	if err := o.prepare(ctx, c); err != nil {
		return err
	}
	// A timeout or an interceptor gives the call a context that its caller does not watch.
	if how.watch || r.Timeout != 0 || len(r.node.config.ClientInterceptors) > 0 {
		c.sentry = theLink
	} else if r.peer != nil {
		c.sentry = theCaller
	}
	return r.dispatch(c, how.block)
}

func (r *Route) dispatch(c *Call, block bool) *Error {
	if r.group != nil {
		return r.group.balance(c, r.Hedge, block)
	}
	if block {
		return r.peer.enqueue(c, willWait)
	}
	return r.peer.enqueue(c, cannotWait)
}

// prepare readies c for its peer or group, or returns why it must fail.
func (o Outgoing) prepare(ctx context.Context, c *Call) *Error {
	err := o.readContext(ctx, c)
	if c.node.config.Telemetry != nil {
		c.beginObservation()
	}
	return err
}

// readContext settles the call's context, and reads from it what must travel.
func (o Outgoing) readContext(ctx context.Context, c *Call) *Error {
	r, n := o.Route, o.Route.node
	c.node, c.peer, c.ctx, c.method, c.body = n, r.peer, ctx, o.Method, o.Body
	if h, ok := sched.LifetimeOf(ctx).(*HandlerContext); ok && h.Hold() {
		c.held = h
	}
	if n.handlers.Load() > 0 {
		c.handler = runningHandler(ctx)
	}
	if r.Timeout != 0 {
		c.limit(context.WithTimeout(ctx, r.Timeout))
	}
	if len(n.config.ClientInterceptors) > 0 {
		if err := c.intercept(); err != nil {
			return failure(err, true)
		}
	}
	if o.Err != nil {
		return failure(o.Err, true)
	}
	if err := c.ctx.Err(); err != nil {
		return failure(Interrupted(c.ctx, err), true)
	}
	c.deadline, _ = c.ctx.Deadline()
	if out, ok := c.ctx.Value(outgoingKey{}).(*outgoing); ok {
		if len(out.metadata) > n.limits.Metadata {
			return failure(overLimit("the metadata", len(out.metadata), n.limits.Metadata, "sender"), true)
		}
		c.metadata = out.metadata
		if out.captured != nil {
			c.observe(func(c *Call) { out.captured.add(c.replyMetadata) })
		}
	}
	return nil
}

// runningHandler returns the handler whose context a call has, or else whose fiber or
// goroutine makes it, unless that has returned.
func runningHandler(ctx context.Context) *HandlerContext {
	h := HandlerOf(ctx)
	if h == nil || h.returned.Load() {
		h, _ = sched.CurrentLifetime(sched.CurrentParker()).(*HandlerContext)
	}
	if h == nil || h.returned.Load() {
		return nil
	}
	return h
}

// limit gives the call a context of its own, which ends with it.
func (c *Call) limit(ctx context.Context, cancel context.CancelFunc) {
	c.ctx = ctx
	c.observe(func(*Call) { cancel() })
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
