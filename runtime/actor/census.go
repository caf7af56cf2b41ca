package actor

import (
	"context"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// census tells any connected node which actors are here. It needs no loop, so
// that one which is stuck holds up no other node's restore.
type census struct{ *System }

func (s census) Find(_ context.Context, node uint64, actors []key) ([]protocol.Sighting, error) {
	if err := s.checkIncarnation(node); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sightings := make([]protocol.Sighting, len(actors))
	for i, k := range actors {
		sightings[i] = protocol.Sighting{Presence: s.presenceOf(k), Place: s.places.known(k)}
	}
	return sightings, nil
}

func (s census) presenceOf(k key) protocol.Presence {
	_, moved := s.places.get(k)
	switch c := s.cells.get(k); {
	case s.arrivals.restoring[k]:
		return protocol.Restoring
	case c != nil && c.saved:
		return protocol.Held
	case c != nil:
		return protocol.Running
	case !moved && len(s.ends.reason(k)) == 0:
		return protocol.Returned
	default:
		return protocol.Absent
	}
}

// find asks the node about actors, and returns a sighting for each.
func (r *route) find(ctx context.Context, actors []key) (sightings []protocol.Sighting, _ error) {
	_, err := r.call(ctx, func(peer *rpc.Peer) (err error) {
		sightings, err = protocol.NewCensusClient(peer).Find(ctx, r.node.Incarnation, actors)
		if rpc.CodeOf(err) == rpc.Unimplemented {
			sightings, err = findByPlace(ctx, peer, r.node.Incarnation, actors)
		}
		if err == nil && len(sightings) != len(actors) {
			return rpc.Errorf(rpc.Internal, "it has answered for %d actors, not %d", len(sightings), len(actors))
		}
		return err
	})
	return sightings, err
}

// findByPlace is Find for a node that has no census.
func findByPlace(ctx context.Context, peer *rpc.Peer, node uint64, actors []key) ([]protocol.Sighting, error) {
	_, found, err := protocol.NewPostClient(peer).Locate(ctx, node, actors)
	if other := peer.Member().Incarnation; other != node && other != 0 {
		return nil, protocol.ErrOtherRun
	}
	sightings := make([]protocol.Sighting, len(actors))
	for _, notice := range found {
		if i := slices.Index(actors, notice.Actor); i >= 0 {
			if sightings[i].Place = notice.Place; notice.Place.Node.Incarnation == node {
				sightings[i].Presence = protocol.Held
			}
		}
	}
	return sightings, err
}
