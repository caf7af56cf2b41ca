package actor

import (
	"context"
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Restore starts in s the actor that [System.Save] returned, on any node and at any
// later time. It has its old ID, and gets the messages that have been waiting.
//
// Restore fails with [ErrRunning] if the actor runs on a connected node, or on one
// that it is known to have gone to. Of several restores at once, one succeeds. A node
// that is neither connected nor can be reached is taken to have ended. One that stays
// connected and does not answer fails the restore, when ctx ends or after 30 seconds.
func (b *Behaviour[M, S]) Restore(ctx context.Context, s *System, data []byte) (Ref[M], error) {
	image, err := readImage(data)
	var r revival
	if err == nil {
		r, err = b.revive(s, image)
	}
	if err == nil {
		err = (&restoration{revival: r}).restore(ctx, image.At)
	}
	if err != nil {
		return Ref[M]{}, fmt.Errorf("restore %q: %w", b.name, err)
	}
	return Ref[M]{r.id}, nil
}

// A restoration is one call of Restore.
type restoration struct {
	revival
	declared bool // the census reports it to other nodes
	survey   survey
	at       protocol.Place
}

func (r *restoration) restore(ctx context.Context, saved protocol.Place) error {
	defer r.withdraw()
	if err := r.takeTurn(ctx); err != nil {
		return err
	}
	s := r.sys
	s.mu.Lock()
	last := r.survey.newest(saved, s.places.known(r.key))
	r.at = s.places.after(last)
	// The actor is installed before it is claimed, because a claim redirects its senders here.
	undo, err := r.install()
	s.mu.Unlock()
	if err != nil {
		return err
	}

	err = r.claimAll(ctx, last)
	s.mu.Lock()
	if err != nil {
		undo()
		s.places.relocate(r.key, last)
		s.mu.Unlock()
		return err
	}
	r.resume()
	s.mu.Unlock()
	r.withdraw()
	r.publish(ctx)
	return nil
}

// takeTurn waits until no connected node runs or restores the actor. Each restorer
// declares itself before it asks, so of two at least one sees the other. Then the one
// with the higher incarnation withdraws, and keeps asking in case the other fails.
func (r *restoration) takeTurn(ctx context.Context) error {
	s := r.sys
	for pause, behind := minPause, false; ; pause = min(2*pause, maxPause) {
		err := r.declare(!behind)
		if err == nil && (r.declared || behind) {
			r.survey, err = s.survey(ctx, r.key)
		}
		if err != nil {
			return err
		}
		var rivals bool
		if rivals, behind = r.survey.rivals(s.incarnation); behind {
			r.withdraw()
		} else if r.declared && !rivals {
			return nil
		}
		if err := loop.Sleep(ctx, pause); err != nil {
			return fmt.Errorf("another restore of the actor is under way: %w", err)
		}
	}
}

// declare checks that the actor can start here. If wanted, it also tells the census,
// unless another Restore on this node has done so first.
func (r *restoration) declare(wanted bool) error {
	s := r.sys
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.census.isRestoring(r.key) && !r.declared {
		return nil
	}
	if c := s.cells.get(r.key); c != nil && !c.saved {
		return ErrRunning
	}
	if wanted {
		s.census.declare(r.key)
		r.declared = true
	}
	return s.cells.admissible(r.cell)
}

func (r *restoration) withdraw() {
	if s := r.sys; r.declared {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.census.withdraw(r.key)
		r.declared = false
	}
}

// install admits the actor, and replaces its saved cell if that is on this node. Both it and
// undo need the system's lock.
func (r *restoration) install() (undo func(), _ error) {
	s := r.sys
	if err := s.cells.admissible(r.cell); err != nil {
		return nil, err
	}
	old, named := s.cells.get(r.key), s.names.get(r.name)
	before, known := s.places.get(r.key)
	if old != nil && old.saved {
		r.watchers = old.watchers
		old.remove()
	}
	return func() {
		if s.places.forget(r.key); known {
			s.places.set(r.key, before)
		}
		if named.id != r.id {
			s.names.drop(r.name, r.key)
		}
		if r.remove(); old != nil {
			old.setFlag(&old.gone, false)
			old.setFlag(&old.behindOutbox, s.outboxes.has(r.key))
			s.cells.put(old)
		}
	}, r.admit(r.at)
}

// claimAll makes the actor's last node, and any other that may hold its saved cell, give it up.
func (r *restoration) claimAll(ctx context.Context, last protocol.Place) error {
	if err := r.claim(ctx, last); err != nil {
		return err
	}
	for _, a := range r.survey {
		// A node that refused the census may still accept a claim, which has other rules of access.
		if a.node.Incarnation == last.Node.Incarnation || a.Presence != protocol.Held && rpc.CodeOf(a.err) != rpc.PermissionDenied {
			continue
		}
		if err := r.claim(ctx, protocol.Place{Node: a.node, Stamp: a.Place.Stamp}); err != nil && (a.err == nil || errors.Is(err, ErrRunning)) {
			return err
		}
	}
	return nil
}

// claim follows the actor from a place where it has been, and makes the node that holds it give it up.
func (r *restoration) claim(ctx context.Context, from protocol.Place) error {
	s := r.sys
	for from.Node.Incarnation != s.incarnation {
		var (
			next    protocol.Place
			running bool
			err     error
		)
		way, lost := route{sys: s, node: from.Node}, r.survey.lost(from.Node)
		if !lost {
			next, running, err = way.claim(ctx, r.key, r.at)
		}
		// A node that the actor has only passed through may refuse claims. Its census then
		// says where the actor went.
		if rpc.CodeOf(err) == rpc.PermissionDenied && from.Stamp != 0 {
			if seen, failed := way.find(ctx, []key{r.key}); failed == nil && seen[0].Presence != protocol.Held {
				next, running, err = seen[0].Place, seen[0].Presence == protocol.Running || seen[0].Presence == protocol.Restoring, nil
			}
		}
		switch {
		case running:
			return fmt.Errorf("%w, on %v", ErrRunning, from.Node)
		case err != nil && ctx.Err() != nil, rpc.CodeOf(err) == rpc.PermissionDenied:
			return err
		case lost || err != nil && !isFinal(err):
			s.background(func(ctx context.Context) { way.claimLater(ctx, r.key, r.at) })
			return nil
		case err != nil || next.Stamp <= from.Stamp:
			return nil
		}
		from = next
	}
	return nil
}

func (r *route) claim(ctx context.Context, k key, at protocol.Place) (next protocol.Place, running bool, _ error) {
	_, err := r.call(ctx, func(peer *rpc.Peer) (err error) {
		next, running, err = protocol.NewHostClient(peer).Claim(ctx, r.node.Incarnation, k, at)
		return err
	})
	return next, running, err
}

// claimLater keeps trying a node that could not be reached. If it was only cut off, it
// still has the saved actor, and senders would wait there until it is claimed.
func (r *route) claimLater(ctx context.Context, k key, at protocol.Place) {
	ctx, cancel := r.sys.node.UntilDraining(ctx)
	defer cancel()
	for pause := maxPause; pause < 10*offerTime && loop.Sleep(ctx, pause) == nil; pause *= 2 {
		if _, _, err := r.claim(ctx, k, at); err == nil || isFinal(err) {
			return
		}
	}
}

// publish tells the actor's home where it is, and the nodes that know an older
// place. If its previous copy has ended, they have no other way to find this one.
func (r *restoration) publish(ctx context.Context) {
	s := r.sys
	tell := func(ctx context.Context, node rpc.Member) {
		way := route{sys: s, node: node}
		// The actor runs whether they hear of it or not.
		_, _ = way.call(ctx, func(peer *rpc.Peer) error {
			return protocol.NewHostClient(peer).Restored(ctx, node.Incarnation, r.key, r.at)
		})
	}
	ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), noticeTimeout)
	defer cancel()
	scope, asked := loop.NewScope(ctx), r.key.Node == s.incarnation
	for _, a := range r.survey {
		if home := a.node.Incarnation == r.key.Node; a.err == nil && (home || a.Place.Stamp != 0) {
			asked = asked || home
			scope.Go(func(ctx context.Context) error { tell(ctx, a.node); return nil })
		}
	}
	if !asked {
		s.background(func(ctx context.Context) { tell(ctx, r.id.Home) })
	}
	_ = scope.Wait()
}
