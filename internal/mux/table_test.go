package mux

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTableAgreesWithAList(t *testing.T) {
	var (
		random = rand.New(rand.NewPCG(1, 1))
		calls  Table[uint64]
		held   []*uint64
	)
	for id := uint64(1); id < 60_000; id += 2 * (1 + random.Uint64N(3)) {
		held = append(held, new(id))
		calls.Add(id, held[len(held)-1])
		for len(held) > 0 && (random.IntN(5) < 2 || id%20_000 > 19_990) {
			at := random.IntN(len(held))
			gone := *held[at]
			if calls.Get(gone) != held[at] || calls.Get(gone+1) != nil {
				t.Fatalf("call %d is not where it belongs", gone)
			}
			if calls.Remove(gone); calls.Get(gone) != nil {
				t.Fatalf("call %d is still there", gone)
			}
			held = slices.Delete(held, at, at+1)
		}
	}
	if calls.length != len(held) || !slices.Equal(calls.Sorted(), held) {
		t.Errorf("the table has %d calls, want %d", calls.length, len(held))
	}
}
