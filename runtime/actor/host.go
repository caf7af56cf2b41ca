package actor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// offerTime is how long an offered actor waits for its Commit.
const offerTime = time.Minute

// host serves the calls that start and move actors.
type host struct{ *System }

// An offer is an actor that may come here.
type offer struct {
	revival
	at     protocol.Place
	disarm func() bool
}

func (s host) revive(image protocol.Image) (revival, error) {
	s.mu.Lock()
	b := s.behaviours[image.Behaviour]
	s.mu.Unlock()
	if b == nil {
		return revival{}, fmt.Errorf("the node has not registered the behaviour %q", image.Behaviour)
	}
	return b.revive(s.System, image)
}

func (s host) Spawn(_ context.Context, image protocol.Image) (protocol.ID, protocol.Reason, error) {
	r, err := s.revive(image)
	if err != nil {
		return protocol.ID{}, reasonOf(err), nil
	}
	id, err := s.launch(r.cell, r.run)
	return protocol.ID(id), reasonOf(err), nil
}

func (s host) Offer(_ context.Context, ticket uint64, image protocol.Image) (protocol.Place, protocol.Reason, error) {
	if image.At.Node.Incarnation == s.incarnation {
		return image.At, nil, nil
	}
	r, err := s.revive(image)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = s.admissible(r.cell)
	}
	if err != nil {
		return protocol.Place{}, reasonOf(err), nil
	}
	o := &offer{revival: r, at: s.placeAfter(image.At)}
	o.disarm = sched.CurrentHost().AfterFunc(offerTime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.offers, ticket)
	})
	s.offers[ticket] = o
	return o.at, nil, nil
}

func (s host) Commit(_ context.Context, node, ticket uint64) (protocol.Reason, error) {
	if err := s.meant(node); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.committed.get(ticket); ok {
		return nil, nil
	}
	o := s.offers[ticket]
	if o == nil {
		return reasonOf(errors.New("the offer has lapsed")), nil
	}
	o.disarm()
	delete(s.offers, ticket)
	if err := s.settle(o.cell, o.at); err != nil {
		return reasonOf(err), nil
	}
	o.resume()
	s.committed.put(ticket, struct{}{})
	return nil, nil
}

func (s host) Release(_ context.Context, ticket uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed.delete(ticket)
	return nil
}

// settle admits an actor that comes from elsewhere, frozen. It needs the system's lock.
func (s *System) settle(c *cell, at protocol.Place) error {
	if s.cells[c.key] != nil {
		return ErrRunning
	}
	c.frozen, c.detour = true, s.outboxes[c.key] != nil
	if err := s.admit(c, c.id); err != nil {
		return err
	}
	s.places[c.key] = whereabouts{Place: at}
	return nil
}

// resume starts an actor that has settled. It needs the system's lock.
func (r revival) resume() {
	s := r.sys
	r.start(r.run)
	r.thaw()
	s.announce(protocol.Notice{News: protocol.Arrived, Actor: r.key, Place: s.places[r.key].Place})
	s.follow(r.key)
	for _, w := range r.watched {
		r.watch(ID(w.Actor), w.Tie)
	}
}

func (s host) Move(ctx context.Context, node uint64, k key, addr string) (protocol.Place, bool, protocol.Reason, error) {
	if err := s.meant(node); err != nil {
		return protocol.Place{}, false, nil, err
	}
	_, err := s.runErrand(ctx, k, func(ctx context.Context, c *cell) ([]byte, error) { return nil, c.move(ctx, addr) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, errRerouted) {
		return s.places[k].Place, false, nil, nil
	}
	return s.places[k].Place, true, reasonOf(err), nil
}

func (s host) Claim(_ context.Context, node uint64, k key, at protocol.Place) (last protocol.Place, running bool, _ error) {
	if err := s.meant(node); err != nil {
		return last, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.cells[k]; {
	case c == nil:
		return s.places[k].Place, false, nil
	case c.saved:
		c.depart(at)
		return last, false, nil
	default:
		return last, true, nil
	}
}

func (s host) Restored(_ context.Context, node uint64, k key, at protocol.Place) error {
	if err := s.meant(node); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.relocate(k, at)
	return nil
}
