package sim

import (
	"math"
	"sync/atomic"
	"time"
)

// A clock tells the simulated time, counted from the start of the run.
type clock struct {
	start      time.Time
	timeLimit  time.Duration
	instant    atomic.Int64 // the present time, or moving
	deadline   atomic.Int64 // the time at which the run has taken too long
	extensions atomic.Int64
}

// moving stands for the time while the scheduler sleeps, which is the only period in which it changes.
const moving = -1

func (c *clock) init(timeLimit time.Duration) {
	c.start, c.timeLimit = time.Now(), timeLimit
	c.extendLimit(0)
}

// now reads the system clock only while time is moving, because that is slow.
func (c *clock) now() time.Duration {
	if now := c.instant.Load(); now != moving {
		return time.Duration(now)
	}
	return time.Since(c.start)
}

// later is now plus d, with d capped so that the sum cannot overflow.
func (c *clock) later(d time.Duration) time.Duration { return c.now() + min(d, math.MaxInt64/4) }

// advance lets time run while sleep waits until due, and reports whether any passed.
func (c *clock) advance(due time.Duration, sleep func(time.Duration)) bool {
	before := time.Duration(c.instant.Swap(moving))
	sleep(due - before)
	now := c.now()
	c.instant.Store(int64(now))
	return now > before
}

// slipped reports that time has passed outside advance.
func (c *clock) slipped() bool { return time.Since(c.start) != c.now() }

func (c *clock) limit() time.Duration { return time.Duration(c.deadline.Load()) }

// maxExtensions stops a test's function that polls for something which never comes.
const maxExtensions = 100_000

// extendLimit keeps a wait of d by the test's function from using up the time limit.
func (c *clock) extendLimit(d time.Duration) {
	if c.extensions.Add(1) <= maxExtensions {
		c.deadline.Store(int64(max(c.limit(), c.later(d)+c.timeLimit)))
	}
}
