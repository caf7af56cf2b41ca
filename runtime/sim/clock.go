package sim

import (
	"math"
	"sync/atomic"
	"time"
)

// A clock tells the simulated time, counted from the start of the run.
type clock struct {
	start     time.Time
	timeLimit time.Duration
	instant   atomic.Int64 // the present time, or moving
	limit     atomic.Int64 // the time at which the run has taken too long
}

// moving stands for the time while the scheduler sleeps, which is the only period in which it changes.
const moving = -1

// now reads the system clock only while time is moving, because that is slow.
func (c *clock) now() time.Duration {
	if now := c.instant.Load(); now != moving {
		return time.Duration(now)
	}
	return time.Since(c.start)
}

// later is now plus d, with d capped so that the sum cannot overflow.
func (c *clock) later(d time.Duration) time.Duration { return c.now() + min(d, math.MaxInt64/4) }

// extendLimit keeps a wait of d by the test's function from using up the time limit.
func (c *clock) extendLimit(d time.Duration) {
	c.limit.Store(max(c.limit.Load(), int64(c.later(d)+c.timeLimit)))
}
