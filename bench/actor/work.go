package main

import "github.com/rpcgen/rpcgen/bench/internal/rig"

// The patterns. Near actors check and count, and far ones are in the other process, if there is one.
const (
	// In pingPong, 16 near actors each send balls to a far one, which returns them. Both ways count.
	pingPong = "pingpong"
	// pairs is pingPong with a pair of actors for each ball.
	pairs = "pairs"
	// In fanIn, 16 far actors send to one near actor, which allows each a further batch
	// whenever it has taken one. What it sends does not count.
	fanIn = "fanin"
)

// batchesInFlight is how many batches a sender of a fan-in may be ahead.
const batchesInFlight = 2

func farActors(w rig.Workload) int {
	if w.Pattern == pairs {
		return w.InFlight
	}
	return min(16, w.InFlight)
}

// window is the number of messages in flight for each far actor.
func window(w rig.Workload) int { return w.InFlight / farActors(w) }

func batch(w rig.Workload) int { return max(1, window(w)/batchesInFlight) }

// A sink is the state of the near actor in a fan-in.
type sink struct {
	tallies []*rig.Tally
	batch   uint64
}

func newSink(w rig.Workload, c *rig.Counter) *sink {
	s := &sink{batch: uint64(batch(w))}
	for range farActors(w) {
		s.tallies = append(s.tallies, c.NewTally(w.Bytes, window(w), 1))
	}
	return s
}

// take checks and counts a message, and reports whether its source has earned another batch.
func (s *sink) take(source int, n uint64, size int) bool {
	rig.Check(s.tallies[source].Take(n, size))
	return (n+1)%s.batch == 0
}
