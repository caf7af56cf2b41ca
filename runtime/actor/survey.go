package actor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A survey is what the connected nodes have said of one actor.
type survey []answer

type answer struct {
	node rpc.Member
	protocol.Sighting
	// err is set if the node gave no sighting, and the restore goes on without one.
	err error
}

// survey asks every connected node about an actor, and fails if one runs it.
func (s *System) survey(ctx context.Context, k key) (survey, error) {
	peers, scope := s.connected(), loop.NewScope(ctx)
	answers := make(survey, len(peers))
	for i, peer := range peers {
		scope.Go(func(ctx context.Context) (err error) {
			answers[i], err = s.question(ctx, peer, k)
			if a := answers[i]; a.Presence == protocol.Running {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.places.relocate(k, a.Place)
				return fmt.Errorf("%w, on %v", ErrRunning, a.node)
			}
			return err
		})
	}
	if err := scope.Wait(); err != nil {
		return nil, err
	}
	return answers, ctx.Err()
}

// question asks a node until it answers or is no longer connected. One that is
// silent or shutting down may well be running the actor.
func (s *System) question(ctx context.Context, peer *rpc.Peer, k key) (answer, error) {
	limited, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), stallLimit)
	defer cancel()
	a := answer{err: errNoRoute}
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		// A connection that is opening or draining names no node.
		if node := peer.Member(); node.Incarnation == s.incarnation {
			return answer{node: node}, nil
		} else if node.Incarnation != 0 {
			r := route{sys: s, node: node, peer: peer}
			sightings, err := r.find(limited, []key{k})
			if err == nil {
				return answer{node: node, Sighting: sightings[0]}, nil
			}
			a = answer{node: node, err: err}
		}
		switch rpc.CodeOf(a.err) {
		case rpc.Unimplemented, rpc.PermissionDenied, rpc.Unauthenticated:
			return a, nil
		}
		if !slices.Contains(s.connected(), peer) && !s.isConnected(a.node) {
			return a, nil
		}
		if err := loop.Sleep(limited, pause); err != nil {
			return a, fmt.Errorf("%v is connected, and has not said whether it runs the actor: %w", peer, err)
		}
	}
}

// rivals reports whether other nodes are restoring the actor, and whether one of them goes before node.
func (v survey) rivals(node uint64) (some, ahead bool) {
	for _, a := range v {
		if a.Presence == protocol.Restoring {
			some, ahead = true, ahead || a.node.Incarnation < node
		}
	}
	return some, ahead
}

// newest returns the latest of the places that are given and reported.
func (v survey) newest(places ...protocol.Place) protocol.Place {
	for _, a := range v {
		places = append(places, a.Place)
	}
	return slices.MaxFunc(places, func(a, b protocol.Place) int { return cmp.Compare(a.Stamp, b.Stamp) })
}

// lost reports that node has gone while it was being asked.
func (v survey) lost(node rpc.Member) bool {
	return slices.ContainsFunc(v, func(a answer) bool {
		return a.node.Incarnation == node.Incarnation && a.err != nil && !isFinal(a.err)
	})
}
