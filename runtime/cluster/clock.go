package cluster

import "sync/atomic"

// A Clock is a Lamport clock. Stamp what you send with Tick, and Observe the stamp
// of what you receive: an event that can have caused another then has the lower stamp.
//
// The zero Clock is ready, and its methods may be called from any goroutine.
type Clock struct{ time atomic.Uint64 }

// Tick returns a time later than all that the clock has returned or observed.
func (c *Clock) Tick() uint64 { return c.time.Add(1) }

// Observe moves the clock on to t, if it is behind.
func (c *Clock) Observe(t uint64) {
	for now := c.time.Load(); now < t && !c.time.CompareAndSwap(now, t); {
		now = c.time.Load()
	}
}
