package actor

import (
	"context"
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// Ask sends the message that question makes, and waits for the first message to
// the reference that question was given. The reply does not pass through the
// asker's mailbox, and a late or second one is a dead letter.
//
// Ask fails when ctx ends, when the question becomes a dead letter, and with a
// [Down] when the actor ends or its node is lost before it has replied.
func Ask[R, M any](ctx context.Context, from Sender, to Ref[M], question func(reply Ref[R]) M) (none R, _ error) {
	k, err := kindOf[R]()
	if err != nil {
		return none, err
	}
	s, sender := from.origin()
	reply := newSelf(s, k, settings{capacity: 1, refuse: true})
	if err := reply.observe(to.ID); err != nil {
		return none, err
	}
	defer reply.dismiss()
	if err := ctx.Err(); err != nil {
		return none, err
	}
	if sender != nil && sender.key == to.ID.key() {
		return none, errors.New("actor: an actor that asks itself would wait for ever")
	}
	msg := question(reply.Ref())
	if err := to.send(from, &msg, sendOptions{ctx: ctx, asker: reply.id.Serial}); err != nil {
		return none, err
	}
	answer, err := reply.Receive(ctx)
	if err != nil {
		return none, fmt.Errorf("no reply: %w", err)
	}
	return answer, nil
}

// silent is the kind of the actors that only ever get a Down.
var silent = newKind("rpcgen.actor.None", wire.Empty())

// Wait waits for an actor of any node to end, and returns its reason as in a
// [Down]: nil if it returned nil. If ctx ends first, Wait returns its error.
func (s *System) Wait(ctx context.Context, id ID) error {
	waiter := newSelf(s, silent, settings{capacity: 1})
	if err := waiter.observe(id); err != nil {
		return err
	}
	defer waiter.dismiss()
	_, err := waiter.Receive(ctx)
	if down := (Down{}); errors.As(err, &down) {
		return down.Reason
	}
	return err
}

// observe registers c as an actor without a fiber, which monitors id until dismiss.
// The caller of Ask or Wait receives in its place.
func (c *cell) observe(id ID) error {
	c.sys.mu.Lock()
	defer c.sys.mu.Unlock()
	if err := c.sys.cells.admitNew(c); err != nil {
		return err
	}
	c.watch(id, protocol.Monitor)
	return nil
}

func (c *cell) dismiss() {
	c.sys.mu.Lock()
	defer c.sys.mu.Unlock()
	c.exit(nil)
}
