package actor

import (
	"testing"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

func TestStalePlacesAreBounded(t *testing.T) {
	s := &System{incarnation: 1}
	s.makeParts()
	w := &s.places.sweeper
	retire := func(g *generations, why staleness, count int) (batch []sweptPlace) {
		for range count {
			s.serial++
			e := sweptPlace{key{Node: 1, Serial: s.serial}, 1}
			s.places.byActor[e.actor], batch = placeEntry{Place: protocol.Place{Stamp: 1}}, append(batch, e)
		}
		w.retire(g, why, batch)
		return batch
	}
	cutOff := retire(&w.lost, nodeLost, 3*stalePlaces)
	for range 5 {
		retire(&w.failed, actorFailed, stalePlaces)
	}
	if len(s.places.byActor) != 5*stalePlaces {
		t.Fatalf("%d places are left, want those of the partition and two generations", len(s.places.byActor))
	}
	back := cutOff[0].actor
	s.places.byActor[back] = placeEntry{Place: s.places.known(back)}
	for range 3 {
		retire(&w.lost, nodeLost, stalePlaces)
	}
	if _, kept := s.places.byActor[back]; !kept || len(s.places.byActor) != 4*stalePlaces+1 {
		t.Errorf("%d places are left, and that of an actor found again: %v", len(s.places.byActor), kept)
	}
	if s.ends.reason(cutOff[1].actor) == nil {
		t.Error("a forgotten actor counts as one that has returned nil")
	}
}
