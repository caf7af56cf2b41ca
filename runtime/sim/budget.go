package sim

import (
	"math"
	"time"
)

// A budget says how many seeds Run may try.
type budget struct {
	seeds int
	began time.Time
	time  time.Duration // zero if only the seeds count
	// clipped means that go test's timeout leaves less time than was asked for.
	clipped bool
}

// newBudget lets the flags override the options. With both flags, the first to run out counts.
func (s *session) newBudget() budget {
	s.t.Helper()
	if *seedsFlag < 0 || *timeFlag < 0 || s.settings.timeBudget < 0 {
		s.t.Fatal("sim: -sim.seeds, -sim.time and TimeBudget must not be negative")
	}
	b := budget{seeds: s.settings.seeds, began: time.Now(), time: s.settings.timeBudget}
	if *seedsFlag > 0 || *timeFlag > 0 {
		b.seeds, b.time = *seedsFlag, *timeFlag
	}
	if b.time > 0 && *seedsFlag == 0 {
		b.seeds = math.MaxInt
	}
	if deadline, ok := s.t.Deadline(); ok && b.time > 0 {
		// A timeout would kill the process, and take the report with it.
		left := time.Until(deadline)
		if left = max(left-min(left/10, 5*time.Second), 1); left < b.time {
			b.time, b.clipped = left, true
		}
	}
	return b
}

// allows reports whether another seed may follow those that have been tried.
func (b budget) allows(tried int) bool {
	return tried == 0 || tried < b.seeds && (b.time == 0 || time.Since(b.began) < b.time)
}

// workLeft estimates how long one core needs for the rest, if each seed takes the given time.
func (b budget) workLeft(tried int, each time.Duration) time.Duration {
	left := min(float64(b.seeds-tried)*float64(each), math.MaxInt64/2)
	if b.time > 0 {
		return min(time.Duration(left), b.time-time.Since(b.began))
	}
	return time.Duration(left)
}
