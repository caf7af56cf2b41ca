package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// noticeTimeout is how long a move waits for the node's senders to hear of it.
const noticeTimeout = time.Second

var errNoState = errors.New("only an actor with a Behaviour can be moved or saved")

// Move takes an actor of any node to the node at addr, which has registered its
// [Behaviour]. The state, mailbox, name, links and monitors go with it, and
// references to it keep working. Senders notice only a pause.
//
// After an error the actor goes on where it was, with nothing lost, unless the
// error matches [ErrUncertain]. Then the two nodes settle it when they can reach
// each other, and until then the actor runs on at most one and messages wait.
func (s *System) Move(ctx context.Context, id ID, addr string) error {
	for {
		s.mu.Lock()
		from := s.places.of(id)
		s.mu.Unlock()
		var (
			at        protocol.Place
			done      bool
			refusal   protocol.Reason
			uncertain bool
			err       error
		)
		if node := from.Node.Incarnation; node == s.incarnation || node == 0 {
			at, done, refusal, err = s.host.Move(ctx, s.incarnation, id.key(), addr)
		} else {
			r := route{sys: s, node: from.Node}
			uncertain, err = r.call(ctx, func(peer *rpc.Peer) (err error) {
				at, done, refusal, err = protocol.NewHostClient(peer).Move(ctx, node, id.key(), addr)
				return err
			})
		}
		s.mu.Lock()
		s.places.relocate(id.key(), at)
		moved := s.places.of(id) != from
		s.mu.Unlock()
		switch {
		case uncertain:
			err = fmt.Errorf("%w: %w", ErrUncertain, err)
		case err != nil:
		case done:
			err = errorOf(refusal)
		case moved:
			continue
		default:
			err = ErrNoActor
		}
		if err != nil {
			return fmt.Errorf("move %v to %s: %w", id, addr, err)
		}
		return nil
	}
}

// Move is [System.Move] at a point of the actor's own choosing, where its state
// must be complete. It returns [ErrMoved] once the actor has left, and the function
// should then return. It returns nil if addr is the node that the actor is on.
func (a *Self[M]) Move(ctx context.Context, addr string) error {
	if a.image == nil {
		return errNoState
	}
	return cmp.Or(a.move(ctx, addr), a.control.stopReason())
}

// freeze closes the mailbox and returns the actor's image.
func (c *cell) freeze(ctx context.Context) (protocol.Image, error) {
	at, watched, err := c.closeMailbox(ctx)
	if err != nil {
		return protocol.Image{}, err
	}
	// This runs the user's marshalers, so no lock is held.
	image, err := c.image()
	if err != nil {
		c.locked(c.thaw)
	}
	image.Actor, image.At, image.Watching = protocol.ID(c.id), at, watched
	return image, err
}

// closeMailbox returns the actor's place and watches. It first waits for the actor's
// own messages to arrive, so that those from its next node cannot overtake them.
func (c *cell) closeMailbox(ctx context.Context) (at protocol.Place, watched []protocol.Watched, _ error) {
	s := c.sys
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.gone || c.saved {
		return at, nil, ErrMoved
	}
	if err := s.outboxes.flushFrom(ctx, c); err != nil {
		return at, nil, fmt.Errorf("the actor's own messages have yet to arrive: %w", err)
	}
	c.setFlag(&c.frozen, true)
	for _, t := range sortedTies(c.watching) {
		watched = append(watched, protocol.Watched{Actor: protocol.ID(c.watching[t].target), Tie: t.tie})
	}
	return protocol.Place{Node: s.node.Self(), Stamp: s.places.known(c.key).Stamp}, watched, nil
}

// thaw needs the system's lock.
func (c *cell) thaw() {
	c.setFlag(&c.frozen, false)
	c.sys.inbound.announceRoom(c.key)
}

// untilStopped returns a child of ctx that also ends with the actor's own context.
func (c *cell) untilStopped(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := sched.CurrentHost().OnDone(c.ctx, cancel)
	return ctx, func() { stop(); cancel() }
}

// move runs on the actor's fiber, and makes two calls. Offer hands over the image
// without starting it, so its failure is harmless. Only a failed Commit leaves doubt.
func (c *cell) move(ctx context.Context, addr string) error {
	s := c.sys
	ctx, cancel := c.untilStopped(ctx)
	defer cancel()
	image, err := c.freeze(ctx)
	if err != nil {
		return err
	}
	peer, ticket := s.node.Peer(addr), sched.CurrentHost().Uint64()
	at, refusal, err := protocol.NewHostClient(peer).Offer(ctx, ticket, image)
	if err = cmp.Or(err, errorOf(refusal)); err != nil || at.Node.Incarnation == s.incarnation {
		c.locked(c.thaw)
		return err
	}
	at.Node = reachable(at.Node, addr)
	r := route{sys: s, node: at.Node, peer: peer}
	err = c.commit(ctx, &r, ticket)
	if err != nil && (!errors.Is(err, ErrUncertain) || errors.Is(err, protocol.ErrOtherRun)) {
		c.locked(c.thaw)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.places.learnAddr(at.Node.Incarnation, addr)
	if err != nil {
		// The actor was stopped before the other node answered. It may run there, so the stop is sent on.
		c.box.discard(err)
	}
	stopped := c.control.stopReason()
	c.depart(at)
	if stopped != nil && !s.closed {
		s.signal(c.id, protocol.Signal{Verb: protocol.Stop, Reason: reasonOf(stopped)})
	}
	// Leaving has ended the actor's context, and ctx with it.
	s.inbound.awaitNoticesRead(context.WithoutCancel(ctx))
	return err
}

// commit repeats Commit until it has an answer or the actor is stopped. Whoever asked
// for the move gets ErrUncertain after the first failure, and does not wait for the rest.
func (c *cell) commit(ctx context.Context, r *route, ticket uint64) error {
	s := c.sys
	var (
		refusal protocol.Reason
		unsure  error
	)
	for {
		uncertain, err := r.call(ctx, func(peer *rpc.Peer) (err error) {
			refusal, err = protocol.NewHostClient(peer).Commit(ctx, r.node.Incarnation, ticket)
			return err
		})
		if err == nil {
			protocol.NewHostAsync(rpc.With(r.peer, rpc.Timeout(offerTime))).Release(opaque.Open(s.node.Loop()).Context(), ticket, nil)
			return errorOf(refusal)
		}
		if !uncertain && unsure == nil {
			return err
		}
		unsure = fmt.Errorf("%w: %w", ErrUncertain, err)
		if errors.Is(err, protocol.ErrOtherRun) {
			s.node.Logger().Warn("rpcgen: an actor stays, because the node that it was moving to has restarted; it may have handled some messages there too", "actor", c.id.String())
			return unsure
		}
		c.control.failEarly(unsure)
		if ctx = c.ctx; loop.Sleep(ctx, maxPause) != nil {
			return unsure
		}
	}
}

// depart replaces the actor with a record of its next place. It needs the system's lock.
func (c *cell) depart(at protocol.Place) {
	s := c.sys
	s.places.addRemote(c.key, at, c.name)
	s.inbound.announce(protocol.Notice{News: protocol.Arrived, Actor: c.key, Place: at})
	c.remove()
	c.interrupt(ErrMoved)
	c.box.discard(nil)
	for _, t := range sortedTies(c.watching) {
		c.forget(t)
	}
	s.places.follow(c.key)
}
