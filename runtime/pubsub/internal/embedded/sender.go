package embedded

import (
	"context"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// send sends one batch after another, until ctx ends or one fails. That one is sent
// again after the next welcome, under the same number.
func (c *client) send(ctx context.Context, attempt uint64) error {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sending = false
		c.changed.Broadcast()
	}()
	for ctx.Err() == nil {
		b, message := c.nextBatch()
		if b == nil {
			if err := c.work.Wait(ctx, "something to send to the dispatcher"); err != nil {
				return err
			}
			continue
		}
		receipt, err := c.dispatcher.Send(c.ctx, c.member.id, attempt, message)
		if err != nil {
			return c.sendFailed(b, err)
		}
		if c.finish(b, receipt); message.Close {
			c.end(events.ErrClosed)
		}
	}
	return ctx.Err()
}

func (c *client) nextBatch() (*batch, protocol.Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended || c.empty() && !c.subscribers.hasAcks() {
		return nil, protocol.Batch{}
	}
	if c.empty() {
		c.open()
	}
	if b := c.batches[0]; b.Number == 0 {
		if !b.restores {
			c.acks = c.subscribers.takeAcks(c.acks)
			c.loadAcks()
		}
		c.lastBatch++
		c.batches[0].Number = c.lastBatch
	}
	b := c.batches[0]
	return b, b.message()
}

// sendFailed returns err, as an errMessageLimit if b can never be sent.
func (c *client) sendFailed(b *batch, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	steps := len(b.steps)
	switch code := rpc.CodeOf(err); {
	case code == rpc.Aborted:
	case !rpc.NotExecuted(err):
		b.inDoubt = true
	case code != rpc.Unavailable && !b.inDoubt && !b.restores:
		// An interceptor or a limit may refuse it for ever, so its callers are told.
		c.failSteps(b, err, func(s *step) bool { return s.publishes() || s.Subscribe != nil })
		c.changed.Broadcast()
	}
	if len(b.steps) < steps {
		return err
	}
	return markMessageLimit(err)
}

// finish tells those who wait for b how it went.
func (c *client) finish(b *batch, receipt protocol.Receipt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	for i, step := range b.steps {
		var err error
		if len(receipt.Refusals) > 0 && receipt.Refusals[0].Step == i {
			err, receipt.Refusals = errorOf(receipt.Refusals[0]), receipt.Refusals[1:]
		}
		c.settle(step, err)
		if s := c.subscribers.numbered(step.Subscription); s != nil && err != nil {
			c.subscribers.drop(s, err)
		} else if s != nil {
			if s.confirmed = true; s.works() {
				c.subscribers.noteAck(s) // for its first demand
			}
		}
	}
	for _, number := range receipt.Continued {
		if s := c.subscribers.numbered(number); s != nil {
			s.inbox.Continued = true
		}
	}
	c.member.answered(b, receipt)
	b.settled, c.batches = true, slices.Delete(c.batches, 0, 1)
	if cap(b.records) > cap(c.spare) {
		c.spare = b.records[:0]
	}
	c.changed.Broadcast()
}

// errorOf returns the error that the dispatcher has made into r.
func errorOf(r protocol.Refusal) error {
	code := rpc.Code(r.Code)
	text := strings.TrimPrefix(r.Text, code.String()+": ")
	if r.NotJoined {
		return rpc.Errorf(code, "%w%s", events.ErrNotJoined, strings.TrimPrefix(text, events.ErrNotJoined.Error()))
	}
	return rpc.Errorf(code, "%s", text)
}
