package sim

import (
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/hooks"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// A nodeClock is what time.Now reads on one node, with the overlay. It outlives crashes, and is guarded by the world.
type nodeClock struct {
	hooks.Clock
	random *rng
}

// The monotonic clock gains one part in minDriftEvery at most.
const minDriftEvery, maxDriftEvery = 20, 1000

// init starts the monotonic clock at a second, since Go takes zero for no reading.
func (c *nodeClock) init(start time.Time, random *rng) {
	c.Monotonic, c.random = int64(time.Second)-start.UnixNano(), random
}

// drift makes both clocks run fast from now, unless they do already. Knowing when that ends keeps every timer from firing early.
func (c *nodeClock) drift(now time.Time, every int64) (begun bool) {
	if c.Every != 0 {
		if now.UnixNano() < c.Until || c.WallDrifts {
			return false
		}
		c.Monotonic += (c.Until - c.From) / c.Every
	}
	c.From, c.Until, c.Every, c.WallDrifts = now.UnixNano(), now.Add(maxOutage).UnixNano(), every, true
	return true
}

// JumpClock sets the node's wall clock forward by d, or back if d is negative. Its timers and its
// monotonic clock, which time.Since uses, go on as before. It needs "go tool rpcgen test".
func (n *Node) JumpClock(d time.Duration) {
	if !HasOverlay() {
		n.world.outsiders.refuse("Node.JumpClock", callerFrames())
		return
	}
	n.world.scripted(func() { n.jumpClock(d) })
}

func (n *Node) jumpClock(d time.Duration) {
	n.record(trace.Fault, "the wall clock jumps by %v", d)
	n.clock.Wall += int64(d)
}

// clockFault is a drift, or a jump that leaves the clock skewed. At its end the wall clock jumps to the right time.
func clockFault(n *Node) fault {
	w, random := n.world, n.clock.random
	if w.explorer == nil && random.oneIn(2) {
		every := int64(spread(random, minDriftEvery, maxDriftEvery))
		name := fmt.Sprintf("drift of %s's clock by %.1f%%", n, 100/float64(every))
		return fault{name: name, begin: func() func(class) {
			if !n.clock.drift(w.clock.start.Add(w.clock.now()), every) {
				return nil
			}
			n.record(trace.Fault, "%s", name)
			return func(class) {
				n.record(trace.Fault, "the wall clock is set right")
				n.clock.WallDrifts = false
			}
		}}
	}
	d := maxOutage
	if w.explorer == nil {
		d = spread(random, time.Millisecond, time.Hour).Round(time.Millisecond)
	}
	return fault{name: fmt.Sprintf("skew of %s's clock by %v", n, d), begin: func() func(class) {
		if w.choose(random, 2) == 0 {
			d = -d
		}
		n.jumpClock(d)
		return func(class) { n.jumpClock(-d) }
	}}
}

// shorten returns the simulated time in which d passes on the process's clock.
func (p *process) shorten(d time.Duration) time.Duration {
	if g := p.world.scheduler.goroutines; g != nil {
		return time.Duration(g.runtime.Shorten(p.owner.Clock, int64(d)))
	}
	return d
}
