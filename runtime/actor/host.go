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

// arrivals holds what it takes to start actors that come from another node or from
// saved bytes. It is guarded by the system's lock.
type arrivals struct {
	sys        *System
	behaviours map[string]reviver
	offers     map[uint64]*offer
	committed  recentMap[struct{}] // tickets of actors that have come, until their old nodes have heard
	restoring  map[key]bool
}

// An offer is an actor that may come here.
type offer struct {
	revival
	at     protocol.Place
	disarm func() bool
}

func (s host) revive(image protocol.Image) (revival, error) {
	s.mu.Lock()
	b := s.arrivals.behaviours[image.Behaviour]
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
	id, err := s.cells.launch(r.cell, r.run)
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
		err = s.cells.admissible(r.cell)
	}
	if err != nil {
		return protocol.Place{}, reasonOf(err), nil
	}
	o := &offer{revival: r, at: s.places.after(image.At)}
	o.disarm = sched.CurrentHost().AfterFunc(offerTime, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.arrivals.offers, ticket)
	})
	s.arrivals.offers[ticket] = o
	return o.at, nil, nil
}

func (s host) Commit(_ context.Context, node, ticket uint64) (protocol.Reason, error) {
	if err := s.checkIncarnation(node); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.arrivals.committed.get(ticket); ok {
		return nil, nil
	}
	o := s.arrivals.offers[ticket]
	if o == nil {
		return reasonOf(errors.New("the offer has lapsed")), nil
	}
	o.disarm()
	delete(s.arrivals.offers, ticket)
	if err := s.arrivals.admit(o.cell, o.at); err != nil {
		return reasonOf(err), nil
	}
	o.resume()
	s.arrivals.committed.put(ticket, struct{}{})
	return nil, nil
}

func (s host) Release(_ context.Context, ticket uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrivals.committed.delete(ticket)
	return nil
}

// admit adds an actor that comes from elsewhere, frozen until resume. It needs the system's lock.
func (a *arrivals) admit(c *cell, at protocol.Place) error {
	s := a.sys
	if s.cells.get(c.key) != nil {
		return ErrRunning
	}
	c.frozen, c.behindOutbox = true, s.outboxes.get(c.key) != nil
	if err := s.cells.admit(c, c.id); err != nil {
		return err
	}
	s.places.set(c.key, placeEntry{Place: at})
	return nil
}

// resume starts an actor that has been admitted. It needs the system's lock.
func (r revival) resume() {
	s := r.sys
	r.start(r.run)
	r.thaw()
	s.inbound.announce(protocol.Notice{News: protocol.Arrived, Actor: r.key, Place: s.places.known(r.key)})
	s.places.follow(r.key)
	for _, w := range r.watched {
		r.watch(ID(w.Actor), w.Tie)
	}
}

func (s host) Move(ctx context.Context, node uint64, k key, addr string) (protocol.Place, bool, protocol.Reason, error) {
	if err := s.checkIncarnation(node); err != nil {
		return protocol.Place{}, false, nil, err
	}
	_, err := s.cells.runCommand(ctx, k, func(ctx context.Context, c *cell) ([]byte, error) { return nil, c.move(ctx, addr) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, errRerouted) {
		return s.places.known(k), false, nil, nil
	}
	return s.places.known(k), true, reasonOf(err), nil
}

func (s host) Claim(_ context.Context, node uint64, k key, at protocol.Place) (last protocol.Place, running bool, _ error) {
	if err := s.checkIncarnation(node); err != nil {
		return last, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.cells.get(k); {
	case c == nil:
		return s.places.known(k), false, nil
	case c.saved:
		c.depart(at)
		return last, false, nil
	default:
		return last, true, nil
	}
}

func (s host) Restored(_ context.Context, node uint64, k key, at protocol.Place) error {
	if err := s.checkIncarnation(node); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.places.relocate(k, at)
	return nil
}
