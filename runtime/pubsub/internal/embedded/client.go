package embedded

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A client implements [events.Backend]. Its callers queue steps, and two fibers
// talk to the dispatcher: one keeps a stream attached, and one sends batches.
type client struct {
	node       *rpc.Node
	loop       *loop.Loop
	dispatcher protocol.Dispatcher
	member     membership
	inNode     ring.Link[client]

	ctx    context.Context // ends with the client
	cancel context.CancelFunc
	// receiving ends sooner if the node shuts down.
	receiving     context.Context
	stopReceiving context.CancelFunc
	connected     sched.Cell[struct{}]
	work          sched.Signal // wakes the sender

	mu      sync.Mutex
	changed sched.Cond
	outbox
	subscribers roster
	flushed     uint64
	sending     bool // the fiber that sends batches is running
	draining    bool // the node is shutting down
	// refusal is what new calls get, from when the client starts to close.
	refusal error
	ended   bool
	// dropped is what Close returns if the client ended before its acknowledgements were sent.
	dropped error
}

// Connect returns a client of dispatcher, which is at addr.
func Connect(ctx context.Context, node *rpc.Node, dispatcher protocol.Dispatcher, addr, name string) (events.Backend, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	shared := sharedBy(node)
	c := &client{
		node: node, loop: shared.loop, dispatcher: dispatcher, subscribers: newRoster(),
		member: membership{name: name, since: time.Now().UnixNano(), lastLife: shared.lastLife(addr)},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.receiving, c.stopReceiving = context.WithCancel(c.ctx)
	shared.run(c)
	err := c.connected.Wait(ctx, "the dispatcher's welcome")
	if err == nil {
		_, err = c.connected.Outcome()
	}
	if err != nil {
		c.end(err)
		return nil, err
	}
	return c, nil
}

// await waits, with mu held, until holds is true or the client has ended.
func (c *client) await(ctx context.Context, reason string, holds func() bool) error {
	for !holds() {
		if c.ended {
			return c.refusal
		}
		if err := c.changed.Wait(ctx, &c.mu, reason); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) awaitRoom(ctx context.Context) error {
	if c.refusal == nil && !c.full() {
		return nil
	}
	return cmp.Or(c.await(ctx, "room in the queue to the dispatcher", func() bool { return c.refusal != nil || !c.full() }), c.refusal)
}

func (c *client) awaitStep(ctx context.Context, s *step) error {
	if err := c.await(ctx, "the dispatcher's answer", func() bool { return s.settled }); err != nil {
		return err
	}
	return s.err
}

func (c *client) Publish(ctx context.Context, p events.Publication, wait bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitRoom(ctx); err != nil {
		return err
	}
	if c.empty() {
		c.work.Raise()
	}
	s := c.addEvent(&p)
	if wait {
		return c.awaitStep(ctx, s)
	}
	s.unwatched++
	return nil
}

func (c *client) Subscribe(ctx context.Context, spec events.Spec) (*events.Inbox, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.awaitRoom(ctx), ctx.Err()); err != nil {
		return nil, err
	}
	if spec.Queue != nil && !c.member.welcome.Queues {
		return nil, errNoQueues
	}
	if c.draining {
		return nil, events.ErrClosed
	}
	if c.subscribers.named(spec.Name) != nil {
		return nil, spec.NameTaken()
	}
	s := c.subscribers.add(spec)
	var onAck func()
	if wantsAcks(c.member.welcome) || spec.Queue != nil {
		onAck = func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.subscribers.noteAck(s)
			c.work.Raise()
		}
	}
	s.inbox = events.NewInbox(spec, c.member.keeps(), onAck)
	c.work.Raise()
	if err := c.awaitStep(ctx, c.addStep(protocol.Step{Subscription: s.number, Subscribe: s.request})); err != nil {
		c.withdraw(s, events.ErrClosed, true)
		return nil, err
	}
	return s.inbox, nil
}

func (c *client) Unsubscribe(ctx context.Context, inbox *events.Inbox) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.subscribers.named(inbox.Spec().Name); s != nil && s.inbox == inbox {
		if step := c.withdraw(s, events.ErrClosed, false); step != nil {
			return c.awaitStep(ctx, step)
		}
	}
	return nil
}

var errNoQueues = rpc.Errorf(rpc.Unimplemented, "the dispatcher has no work queues: upgrade it")

func (c *client) DeleteQueue(ctx context.Context, name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.awaitRoom(ctx), ctx.Err()); err != nil {
		return err
	}
	if !c.member.welcome.Queues {
		return errNoQueues
	}
	c.work.Raise()
	return c.awaitStep(ctx, c.addStep(protocol.Step{DeleteQueue: name}))
}

// withdraw ends s, and returns the step that tells the dispatcher, if one is needed.
func (c *client) withdraw(s *subscriber, reason error, undo bool) *step {
	if c.refusal != nil || c.subscribers.numbered(s.number) == nil {
		return nil
	}
	c.subscribers.drop(s, reason)
	c.work.Raise()
	return c.addStep(protocol.Step{Subscription: s.number, Undo: undo})
}

func (c *client) Flush(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal != nil {
		return cmp.Or(c.failures.Take(), c.refusal)
	}
	err := c.flush(ctx)
	if err != nil && !c.ended {
		return err
	}
	return cmp.Or(c.failures.Take(), err)
}

func (c *client) flush(ctx context.Context) error {
	b := c.open()
	b.Flush = true
	c.work.Raise()
	return c.await(ctx, "the dispatcher's answer", func() bool { return b.settled && (c.flushed >= b.Number || c.receiving.Err() != nil) })
}

// awaitSent waits until the dispatcher has what is queued, or is out of reach.
func (c *client) awaitSent(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.sending || c.empty() && !c.subscribers.hasAcks() {
		return
	}
	b := c.open()
	c.work.Raise()
	_ = c.await(ctx, "the dispatcher's answer", func() bool { return b.settled || !c.sending })
}

func (c *client) Close(ctx context.Context) error {
	err := c.sayGoodbye(ctx)
	c.end(cmp.Or(err, events.ErrClosed))
	c.mu.Lock()
	defer c.mu.Unlock()
	err, c.dropped = cmp.Or(c.failures.Take(), c.dropped), nil
	return err
}

func (c *client) sayGoodbye(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal == nil {
		c.refuse(events.ErrClosed)
		c.open().Close = true
		c.work.Raise()
	}
	return c.await(ctx, "the dispatcher's answer", func() bool { return c.ended })
}

func (c *client) refuse(reason error) {
	c.refusal = reason
	c.subscribers.endInboxes(reason)
	c.changed.Broadcast()
}

// end stops the client, and fails what is still queued.
func (c *client) end(reason error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	keeps := c.member.keeps()
	unsent := func(b *batch) bool { return acknowledges(b.Acks, keeps) || keeps && len(b.steps) > 0 }
	if c.subscribers.owesAcks(keeps) || acknowledges(c.acks, keeps) || c.holds(unsent) {
		c.dropped = fmt.Errorf("the dispatcher may lack the last acknowledgements or changes of subscription: %w", reason)
	}
	if c.refusal == nil {
		c.refuse(reason)
	}
	for _, b := range c.batches {
		c.failSteps(b, reason, func(*step) bool { return true })
	}
	c.ended, c.batches, c.spare, c.acks = true, nil, nil, nil
	c.subscribers.dropAcks()
	c.connected.Set(struct{}{}, reason)
	c.changed.Broadcast()
	c.cancel()
}
