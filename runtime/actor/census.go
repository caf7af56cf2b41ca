package actor

import (
	"context"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// census tells any connected node which actors are here. It does not run on a loop,
// so a stuck loop cannot hold up another node's Restore. It is guarded by the system's lock.
type census struct {
	sys       *System
	restoring map[key]bool
}

// Between declare and withdraw, other nodes are told that the actor is being restored here.
func (n *census) declare(k key)  { n.restoring[k] = true }
func (n *census) withdraw(k key) { delete(n.restoring, k) }

func (n *census) isRestoring(k key) bool { return n.restoring[k] }

func (n *census) Find(_ context.Context, node uint64, actors []key) ([]protocol.Sighting, error) {
	s := n.sys
	if err := s.checkIncarnation(node); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sightings := make([]protocol.Sighting, len(actors))
	for i, k := range actors {
		sightings[i] = protocol.Sighting{Presence: n.presenceOf(k), Place: s.places.known(k)}
	}
	return sightings, nil
}

func (n *census) presenceOf(k key) protocol.Presence {
	s := n.sys
	_, moved := s.places.get(k)
	switch c := s.cells.get(k); {
	case n.restoring[k]:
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

// findByPlace stands in for Find with a node of the first release, which has no Census service.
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
