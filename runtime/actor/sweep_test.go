package actor

import (
	"testing"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

func TestStalePlacesAreBounded(t *testing.T) {
	s := &System{incarnation: 1, places: map[key]whereabouts{}}
	w := &sweeper{sys: s}
	retire := func(g *generations, why staleness, count int) (batch []sweptPlace) {
		for range count {
			s.serial++
			e := sweptPlace{key{Node: 1, Serial: s.serial}, 1}
			s.places[e.actor], batch = whereabouts{Place: protocol.Place{Stamp: 1}}, append(batch, e)
		}
		w.retire(g, why, batch)
		return batch
	}
	cutOff := retire(&w.lost, nodeLost, 3*stalePlaces)
	for range 5 {
		retire(&w.failed, actorFailed, stalePlaces)
	}
	if len(s.places) != 5*stalePlaces {
		t.Fatalf("%d places are left, want those of the partition and two generations", len(s.places))
	}
	back := cutOff[0].actor
	s.places[back] = whereabouts{Place: s.places[back].Place}
	for range 3 {
		retire(&w.lost, nodeLost, stalePlaces)
	}
	if _, kept := s.places[back]; !kept || len(s.places) != 4*stalePlaces+1 {
		t.Errorf("%d places are left, and that of an actor found again: %v", len(s.places), kept)
	}
	if s.endOf(cutOff[1].actor) == nil {
		t.Error("a forgotten actor counts as one that has returned nil")
	}
}
