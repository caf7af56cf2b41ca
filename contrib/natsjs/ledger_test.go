package natsjs

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rpcgen/rpcgen/contrib/natsjs/internal/stored"
	"github.com/rpcgen/rpcgen/internal/events"
)

func owes(place stored.Subscription, seq uint64) bool {
	return slices.ContainsFunc(place.Owed, func(s events.Span) bool { return s.First <= seq && seq <= s.Last })
}

// A line of clients each read part of a stream, and acknowledge some of it.
func TestAPlaceOwesJustTheUnacknowledged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mine := rapid.SliceOfDistinct(rapid.Uint64Range(1, 40), rapid.ID).Draw(t, "mine")
		slices.Sort(mine)
		acknowledged := map[uint64]bool{}
		place := newPlace(events.Spec{}, "", stored.Mark{})
		for range 4 {
			l, last := newLedger(place), rapid.Uint64Range(0, 40).Draw(t, "last")
			var held []uint64
			for _, seq := range mine {
				if seq > l.cursor && seq <= last {
					if l.advance(seq) {
						l.hold(seq, 1)
						held = append(held, seq)
					}
					l.previous = seq
				}
			}
			for _, seq := range rapid.Permutation(held).Draw(t, "order") {
				if acknowledged[seq] = rapid.Bool().Draw(t, "ack"); acknowledged[seq] {
					l.acknowledge(events.Span{First: seq, Last: seq})
				}
			}
			place = l.place()
			squeezed := []stored.Subscription{place}
			squeezed[0].Owed = slices.Clone(place.Owed)
			if shareSpans(squeezed, 3); len(squeezed[0].Owed) > 3 || malformed(squeezed[0]) || malformed(place) {
				t.Fatalf("%v became %v", place.Owed, squeezed[0].Owed)
			}
			for _, seq := range mine {
				if owes(place, seq) == acknowledged[seq] || !acknowledged[seq] && !owes(squeezed[0], seq) {
					t.Fatalf("%d, acknowledged: %v, in %v and %v", seq, acknowledged[seq], place.Owed, squeezed[0].Owed)
				}
			}
		}
	})
}
