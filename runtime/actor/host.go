package actor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// offerTime is how long an offered actor waits for its Commit.
const offerTime = time.Minute

// host serves the calls that start and move actors. It is guarded by the system's lock.
type host struct {
	sys        *System
	behaviours map[string]reviver
	offers     map[uint64]*offer // by ticket
	// committed has the tickets of actors that have arrived, so that a repeated Commit succeeds.
	committed recentMap[struct{}]
}

// An offer is an actor that another node has sent, and that starts if that node commits the move.
type offer struct {
	revival
	at     protocol.Place
	disarm func() bool
}

func (h *host) register(name string, b reviver) {
	h.sys.mu.Lock()
	defer h.sys.mu.Unlock()
	if old := h.behaviours[name]; old != nil && old != b {
		panic(fmt.Sprintf("actor: two behaviours are named %q", name))
	}
	h.behaviours[name] = b
}

func (h *host) revive(image protocol.Image) (revival, error) {
	h.sys.mu.Lock()
	b := h.behaviours[image.Behaviour]
	h.sys.mu.Unlock()
	if b == nil {
		return revival{}, fmt.Errorf("the node has not registered the behaviour %q", image.Behaviour)
	}
	return b.revive(h.sys, image)
}

func (h *host) Spawn(_ context.Context, image protocol.Image) (protocol.ID, protocol.Reason, error) {
	r, err := h.revive(image)
	if err != nil {
		return protocol.ID{}, reasonOf(err), nil
	}
	id, err := h.sys.cells.launch(r.cell, r.run)
	return protocol.ID(id), reasonOf(err), nil
}

func (h *host) Offer(_ context.Context, ticket uint64, image protocol.Image) (protocol.Place, protocol.Reason, error) {
	if image.At.Node.Incarnation == h.sys.incarnation {
		return image.At, nil, nil
	}
	r, err := h.revive(image)
	h.sys.mu.Lock()
	defer h.sys.mu.Unlock()
	if err == nil {
		err = h.sys.cells.admissible(r.cell)
	}
	if err != nil {
		return protocol.Place{}, reasonOf(err), nil
	}
	o := &offer{revival: r, at: h.sys.places.after(image.At)}
	o.disarm = h.sys.after(offerTime, func() { delete(h.offers, ticket) })
	h.offers[ticket] = o
	return o.at, nil, nil
}

func (h *host) Commit(_ context.Context, node, ticket uint64) (protocol.Reason, error) {
	if err := h.sys.checkIncarnation(node); err != nil {
		return nil, err
	}
	h.sys.mu.Lock()
	defer h.sys.mu.Unlock()
	if _, ok := h.committed.get(ticket); ok {
		return nil, nil
	}
	o := h.offers[ticket]
	if o == nil {
		return reasonOf(errors.New("the offer has lapsed")), nil
	}
	o.disarm()
	delete(h.offers, ticket)
	if err := o.admit(o.at); err != nil {
		return reasonOf(err), nil
	}
	o.resume()
	h.committed.put(ticket, struct{}{})
	return nil, nil
}

func (h *host) Release(_ context.Context, ticket uint64) error {
	h.sys.mu.Lock()
	defer h.sys.mu.Unlock()
	h.committed.delete(ticket)
	return nil
}

func (h *host) Move(ctx context.Context, node uint64, k key, addr string) (protocol.Place, bool, protocol.Reason, error) {
	if err := h.sys.checkIncarnation(node); err != nil {
		return protocol.Place{}, false, nil, err
	}
	_, err := h.sys.cells.runCommand(ctx, k, func(ctx context.Context, c *cell) ([]byte, error) { return nil, c.move(ctx, addr) })
	h.sys.mu.Lock()
	defer h.sys.mu.Unlock()
	if errors.Is(err, errRerouted) {
		return h.sys.places.known(k), false, nil, nil
	}
	return h.sys.places.known(k), true, reasonOf(err), nil
}

func (h *host) Claim(_ context.Context, node uint64, k key, at protocol.Place) (last protocol.Place, running bool, _ error) {
	if err := h.sys.checkIncarnation(node); err != nil {
		return last, false, err
	}
	h.sys.mu.Lock()
	defer h.sys.mu.Unlock()
	switch c := h.sys.cells.get(k); {
	case c == nil:
		return h.sys.places.known(k), false, nil
	case c.saved:
		c.depart(at)
		return last, false, nil
	default:
		return last, true, nil
	}
}

func (h *host) Restored(_ context.Context, node uint64, k key, at protocol.Place) error {
	if err := h.sys.checkIncarnation(node); err != nil {
		return err
	}
	h.sys.mu.Lock()
	defer h.sys.mu.Unlock()
	h.sys.places.relocate(k, at)
	return nil
}
