package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/ledger"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Request is what a stub hands over: its encoded arguments, or why they have no encoding.
type Request struct {
	Route  *Route
	Method *desc.Method
	Body   *buffer.Buffer
	Err    *status.Error // not an error, because Go keeps only four words in registers
}

// StartOptions are how the call styles differ.
type StartOptions struct {
	Watcher Watcher
	// Blocks lets Start wait for room in the send queue.
	Blocks bool
	// Unordered lets later calls overtake a large request. Only a caller who waits for the outcome cannot tell.
	Unordered bool
	// Inline lets Start make an upstream call itself, if the caller watches. Nobody else can abandon that.
	Inline bool
	// Sharers is how many calls hold the same body, if several do.
	Sharers int32
	// Entry, if set, is opened once no interceptor can refuse the call or panic.
	Entry *ledger.Entry
}

// A Watcher is who abandons a call when its context ends.
type Watcher uint8

// The watchers.
const (
	EngineWatches Watcher = iota
	// CallerWatches is for a caller who waits for the call and its context, unless Start reports that it need not.
	CallerWatches
	// BroadcastWatches leaves to the engine only a deadline that an interceptor has set.
	BroadcastWatches
	// NobodyWatches is for a call that outlives its context.
	NobodyWatches
)

// Start makes the asynchronous call that every style is built on. Receiver hears the
// outcome exactly once, perhaps before Start returns. If no peer takes the call, Start returns why too.
func (r Request) Start(ctx context.Context, c *Call, receiver Receiver, options StartOptions) (watched bool, rejection *status.Error) {
	c.receiver, c.unordered, c.sharers, c.compress = receiver, options.Unordered, options.Sharers, r.Route.Compress
	if r.Method.Streams() {
		c.stream = &Stream{node: r.Route.node, compress: c.compress}
	}
	intercepted := !r.Route.node.config.Outgoing.Empty()
	err := r.readContext(ctx, c)
	if c.node.observers.Any() {
		c.newObservation(c.ctx).Begin()
		c.metadata = c.observation.Metadata
	}
	if err == nil {
		if c.compress && options.Sharers == 0 {
			r.Compress()
		}
		if options.Entry != nil {
			options.Entry.Open()
		}
		c.watcher = c.watcherFor(ctx, options.Watcher, intercepted || r.Route.Timeout != 0)
		c.inline = options.Inline && c.watcher == CallerWatches
		err = r.Route.dispatch(c, options.Blocks)
	}
	if err != nil {
		c.fail(err)
	} else if options.Inline && c.runsInStart {
		c.upstream.run()
	}
	// A polled context is the call's own, which an interceptor may have cut off from ctx.
	return options.Watcher != CallerWatches || c.polled && !intercepted, err
}

// watcherFor settles who watches. Derived says that the call has a context of its own, which its caller cannot see.
func (c *Call) watcherFor(ctx context.Context, wanted Watcher, derived bool) Watcher {
	switch {
	case wanted == BroadcastWatches:
		if deadline, _ := ctx.Deadline(); c.deadline.IsZero() || c.deadline.Equal(deadline) {
			return NobodyWatches
		}
		c.limit(context.WithDeadline(context.WithoutCancel(c.ctx), c.deadline))
	case wanted == CallerWatches && !derived && c.peer == nil:
		return NobodyWatches // the attempts of a group's call are not polled
	case wanted == CallerWatches && !derived:
		return CallerWatches
	case wanted == NobodyWatches:
		return NobodyWatches
	}
	return EngineWatches
}

// readContext settles the call's context, and reads from it what must travel.
func (r Request) readContext(ctx context.Context, c *Call) *status.Error {
	n := r.Route.node
	c.node, c.peer, c.ctx, c.method, c.body = n, r.Route.peer, ctx, r.Method, r.Body
	if h, ok := sched.LifetimeOf(ctx).(*handlerctx.Context); ok && h.Hold() {
		c.held = h
	}
	if n.handlers.Running() > 0 {
		c.handler = handlerctx.Running(ctx)
	}
	if timeout := r.Route.Timeout; timeout != 0 {
		c.limit(context.WithTimeout(ctx, timeout))
	}
	if !n.config.Outgoing.Empty() {
		if err := c.intercept(r.Err == nil); err != nil {
			return status.Failure(err, true)
		}
	}
	if r.Err != nil {
		return status.Failure(r.Err, true)
	}
	if err := c.ctx.Err(); err != nil {
		// A relay may be recording calls, and must not miss one.
		if _, relayed := r.Route.dispatcher.(Relay); !relayed {
			return status.Failure(status.Interrupted(c.ctx, err), true)
		}
	}
	c.deadline, _ = c.ctx.Deadline()
	if carried := metadata.Of(c.ctx); carried != nil {
		if size := len(carried.Request); size > n.limits.Metadata {
			return status.Failure(status.OverLimit("the metadata", size, n.limits.Metadata, "sender"), true)
		}
		if c.metadata = carried.Request; carried.Responses != nil {
			c.before(func(c *Call) { carried.Responses.Add(c.replyMetadata) })
		}
	}
	return nil
}

// limit gives the call a context of its own, which ends with it.
func (c *Call) limit(ctx context.Context, cancel context.CancelFunc) {
	c.ctx = ctx
	c.before(func(*Call) { cancel() })
}

// before shows f the finished call before its receiver sees it.
func (c *Call) before(f func(*Call)) { c.receiver = preceded{f, c.receiver} }

type preceded struct {
	see  func(*Call)
	next Receiver
}

func (o preceded) Receive(c *Call) {
	o.see(c)
	o.next.Receive(c)
}
