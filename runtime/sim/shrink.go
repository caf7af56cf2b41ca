package sim

import "slices"

// The bounds on shrinking are in steps, not time, so that its result repeats.
const (
	shrinkSteps = 1_000_000
	shrinkSeeds = 200
)

// shrink returns a run that fails as failed did, and in which every random fault is needed.
func (s *session) shrink(failed *World) *World {
	s.t.Helper()
	class, budget := failed.outcome.failed().class, int64(shrinkSteps)
	if !failed.outcome.repeatable() {
		return failed
	}
	try := func(seed uint64, faults []int) bool {
		if budget <= 0 {
			return false
		}
		w := s.execute(plan{seed: seed, selective: true, faults: faults}, nil)
		budget -= w.scheduler.steps.Load()
		if !w.outcome.repeatable() {
			budget = 0
		}
		if f := w.outcome.failed(); f == nil || f.class != class {
			return false
		}
		failed = w
		return true
	}
	for otherSeed := failed.plan.seed + 1; ; {
		// Leave out ever shorter stretches, and start over after each success.
		for size := len(failed.chaos.faultNumbers()); size > 0; size /= 2 {
			for at := 0; at < len(failed.chaos.faultNumbers()); {
				faults := failed.chaos.faultNumbers()
				if !try(failed.plan.seed, slices.Delete(faults, at, min(at+size, len(faults)))) {
					at += size
				} else {
					at = 0
				}
			}
		}
		// A fault may be needed only because it sets the timing of another, and then some other seed fails with one fault fewer.
		count := len(failed.chaos.faultNumbers())
		if count < 2 {
			return failed
		}
		first := make([]int, count-1)
		for i := range first {
			first[i] = i + 1
		}
		for last := otherSeed + shrinkSeeds; !try(otherSeed, first); {
			if otherSeed++; otherSeed == last {
				return failed
			}
		}
	}
}
