package embedded

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// errMessageLimit ends a client, which would otherwise try the same message for ever.
var errMessageLimit = errors.New("the client has ended, and needs a Message limit of 2 MiB on its node and the dispatcher's")

// markMessageLimit wraps an error about a message's size in errMessageLimit. Overload has
// the same code and is worth retrying, so only the text tells the two apart.
func markMessageLimit(err error) error {
	if rpc.CodeOf(err) == rpc.ResourceExhausted && strings.Contains(err.Error(), "er's limit of ") {
		return rpc.Errorf(rpc.ResourceExhausted, "%w: %w", errMessageLimit, err)
	}
	return err
}

// run keeps the client attached until it ends.
func (c *client) run(nodeCtx context.Context) {
	if nodeCtx.Err() != nil {
		c.end(events.ErrClosed)
		return
	}
	c.member.id = sched.CurrentHost().Uint64()
	c.loop.Go(c.followNode)
	var delay time.Duration
	var warned bool
	for attempt := uint64(1); ; attempt++ {
		began := time.Now()
		welcomed, err := c.attach(attempt)
		code := rpc.CodeOf(err)
		justBroke := welcomed && (code == rpc.Unavailable || code == rpc.Aborted)
		switch {
		case c.ctx.Err() != nil:
			return
		case nodeCtx.Err() != nil, c.receiving.Err() != nil && !errors.Is(err, events.ErrReplaced):
			c.endWithNode()
			return
		case errors.Is(err, events.ErrReplaced), errors.Is(err, errMessageLimit), code == rpc.PermissionDenied, attempt == 1 && !welcomed, !justBroke && c.closingWithoutEvents():
			c.end(err)
			return
		case justBroke:
			warned = false
		case !warned && code != rpc.Canceled:
			warned = true
			c.node.Logger().Warn("rpcgen: a pubsub client keeps trying to reach its dispatcher", "component", c.member.name, "error", err)
		}
		// The peer already waits between dials. This delay is for a dispatcher that can be reached, and refuses.
		if delay = min(2*delay+5*time.Millisecond, time.Second); welcomed && time.Since(began) > delay {
			delay = 0
		} else if loop.Sleep(c.ctx, delay) != nil {
			c.endWithNode()
			return
		}
	}
}

// followNode ends the stream when the node shuts down, which would otherwise wait
// for it. The client can still publish, for the handlers that are finishing.
func (c *client) followNode(context.Context) {
	running, stop := c.node.UntilDraining(c.ctx)
	defer stop()
	_ = new(sched.Signal).Wait(running, "the end of a pubsub client")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draining = true
	c.subscribers.endInboxes(events.ErrClosed)
	// If this fails, the client or the node has ended.
	if c.refusal == nil && c.flush(c.ctx) == nil {
		c.stopReceiving()
		c.changed.Broadcast()
	}
}

// endWithNode logs what is lost, since nobody may be left to ask.
func (c *client) endWithNode() {
	if c.ctx.Err() != nil {
		return
	}
	c.end(events.ErrClosed)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failures.Count > 0 {
		c.node.Logger().Warn("rpcgen: a pubsub client has ended with its node", "component", c.member.name, "failed_events", c.failures.Count, "error", c.failures.First)
	}
}

func (c *client) closingWithoutEvents() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusal != nil && !c.holds(func(b *batch) bool { return slices.ContainsFunc(b.steps, (*step).publishes) })
}

// attach serves one stream, and sends batches for as long as it lasts.
func (c *client) attach(attempt uint64) (welcomed bool, err error) {
	ctx, hangUp := context.WithCancel(c.receiving)
	defer hangUp()
	sending, stopSending := context.WithCancel(c.ctx)
	defer stopSending()
	var sender sched.Cell[struct{}]
	var scratch []events.Event
	for delivery, failure := range c.dispatcher.Attach(ctx, c.hello(attempt)) {
		if err = failure; delivery.Replaced {
			err = events.ErrReplaced
		} else if err != nil && (!welcomed || c.keepsAny()) {
			// Under best effort, a delivery is lost and does not come again.
			err = markMessageLimit(err)
		}
		if err != nil {
			break
		}
		if delivery.Welcome != nil && !welcomed {
			welcomed = true
			c.resume(*delivery.Welcome)
			c.loop.Go(func(context.Context) {
				sender.Set(struct{}{}, c.send(sending, attempt))
				hangUp()
			})
		}
		for i := range delivery.Parcels {
			scratch = c.unpack(ctx, &delivery.Parcels[i], scratch)
		}
		if delivery.Flushed != 0 {
			c.mu.Lock()
			c.flushed = delivery.Flushed
			c.changed.Broadcast()
			c.mu.Unlock()
		}
	}
	if welcomed {
		c.detach()
	}
	if sender.Ready() && !errors.Is(err, events.ErrReplaced) {
		_, err = sender.Outcome()
	}
	if welcomed {
		if c.receiving.Err() == nil || errors.Is(err, events.ErrReplaced) {
			stopSending()
		}
		// Wait for the answer to the batch in flight. A restarted dispatcher could not say whether it was applied.
		sender.Block("the last batch to the dispatcher")
	}
	return welcomed, cmp.Or(err, rpc.Errorf(rpc.Unavailable, "the dispatcher has ended the stream"))
}

// keepsAny reports whether the dispatcher would send an event of some subscription again.
func (c *client) keepsAny() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.member.keeps() || slices.ContainsFunc(c.subscribers.all(), (*subscriber).works)
}

// detach notes that a stream has ended.
func (c *client) detach() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.subscribers.byNumber) > 0 {
		c.member.active = time.Now()
	}
	for _, s := range c.subscribers.all() {
		if s.works() {
			c.endRound(s)
		}
	}
}

// endRound empties the pool of a worker whose events go to others.
func (c *client) endRound(s *subscriber) {
	s.inbox.Reset(false)
	c.acks = s.appendReport(c.acks)
	c.subscribers.noteAck(s)
	c.work.Raise()
}

func (c *client) hello(attempt uint64) protocol.Hello {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.member.hello(attempt, c.subscribers.positions())
}

// unpack puts a parcel's events into their pool. It returns scratch, for reuse.
func (c *client) unpack(ctx context.Context, p *protocol.Parcel, scratch []events.Event) []events.Event {
	c.mu.Lock()
	s, keep := c.subscribers.numbered(p.Subscription), c.member.keeps()
	switch {
	case s == nil:
	case p.Left:
		c.subscribers.drop(s, events.ErrLeft)
	case !s.works():
	case p.Deleted:
		c.withdraw(s, s.state.Spec.Queue.Deleted(), false)
	case p.Round != s.round:
		c.endRound(s)
		s.round = p.Round
	}
	c.mu.Unlock()
	if s == nil || p.Left {
		return scratch
	}
	if p.Recall && s.works() {
		s.inbox.Recall()
	}
	if p.Lost > s.state.Lost {
		s.inbox.Mistyped(p.OtherType)
		s.inbox.Lose(events.Loss{Count: p.Lost - s.state.Lost})
		s.state.Lost = p.Lost
	}
	if p.Gaps > s.state.Gaps {
		s.addGap()
	}
	for i := range p.Runs {
		r := &p.Runs[i]
		if origin := (events.Origin{Topic: r.Topic, Publisher: r.Publisher}); origin != *s.origin {
			s.origin = new(origin)
		}
		e := events.Event{ID: r.First, Origin: s.origin, Redelivered: r.Redelivered, Try: r.Try}
		for rest := r.Records; ; e.ID++ {
			n := readRecord(rest, &e)
			if n == 0 {
				break
			}
			scratch, rest, s.state.Received = append(scratch, e), rest[n:], e.ID
		}
	}
	switch {
	case s.works():
	case keep:
		s.state.Unacknowledged += uint64(len(scratch))
	default:
		s.awaitRoom(ctx, len(scratch))
	}
	s.inbox.Put(scratch...)
	clear(scratch)
	return scratch[:0]
}

// awaitRoom gives a subscriber that keeps up with a flood a moment to make room.
func (s *subscriber) awaitRoom(ctx context.Context, count int) {
	size := s.inbox.Spec().PoolSize
	room := size - s.inbox.Len()
	for room < min(count, size) && s.credit.spend(ctx) {
		room = size - s.inbox.Len()
	}
	s.credit.earn(min(count, room), streamCredit)
}

// resume carries on with the dispatcher that has sent welcome.
func (c *client) resume(welcome protocol.Welcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sending = true
	change := c.member.renew(welcome)
	if !c.connected.Ready() {
		c.connected.Set(struct{}{}, nil)
		return
	}
	if change.forgotten {
		c.restore(change)
	}
	for _, s := range c.subscribers.all() {
		if welcome.Keep && !s.works() {
			s.inbox.Reoffer()
		}
	}
}

// restore queues the client's subscriptions again, for a dispatcher that has forgotten it.
func (c *client) restore(change renewal) {
	if !c.empty() {
		b := c.batches[0]
		if b.inDoubt {
			c.failSteps(b, rpc.Errorf(rpc.Unavailable, "the dispatcher has restarted or forgotten the client, and may have published the event before"), (*step).publishes)
		}
		b.inDoubt = false
	}
	c.batches = slices.DeleteFunc(c.batches, func(b *batch) bool { return b.restores })
	c.acks = nil
	for _, b := range c.batches {
		b.Number, b.Acks = 0, nil
	}
	var first outbox
	for _, s := range c.subscribers.all() {
		if s.works() {
			s.inbox.Reset(true)
			s.round = 0
		}
		switch {
		case change.otherSemantics, s.works() && !c.member.welcome.Queues:
			c.subscribers.drop(s, rpc.Errorf(rpc.FailedPrecondition, "the dispatcher has restarted with other semantics: %w", events.ErrClosed))
			c.addStep(protocol.Step{Subscription: s.number})
		case !s.confirmed:
			// Its step is still queued, though events may have overtaken the answer.
			if s.state.Received+s.state.Lost > 0 {
				s.addGap()
			}
			*s.request = s.state
		case change.idle:
			c.subscribers.drop(s, events.ErrLeft)
		default:
			// A queue has lost nothing by forgetting a worker.
			if !s.works() || change.restarted {
				s.addGap()
			}
			first.addStep(protocol.Step{Subscription: s.number, Subscribe: new(s.state)})
		}
	}
	first.open().Flush = true
	first.batches[0].Rejoin = change.rejoin || len(first.batches[0].steps) > 0
	for _, b := range first.batches {
		b.restores = true
	}
	c.batches = append(first.batches, c.batches...)
	c.changed.Broadcast()
}

func (s *subscriber) addGap() {
	s.state.Gaps++
	s.inbox.Lose(events.Loss{Unknown: true})
}
