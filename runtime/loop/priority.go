package loop

import "github.com/rpcgen/rpcgen/internal/sched"

// ByPriority makes a loop give each turn to the ready fiber with the highest
// priority, and among equals to the one that became ready first. A running
// fiber is never interrupted, and a busy high priority starves the lower ones.
//
// Handlers, callbacks and fibers that a goroutine starts have priority 0. A fiber
// that another starts has that one's. Other loops ignore priorities.
func ByPriority() Option { return Option{func(c *config) { c.byPriority = true }} }

// Priority is a fiber's priority from its first turn on; see [ByPriority].
func Priority(priority int) FiberOption {
	return FiberOption{func(t sched.Traits) sched.Traits { t.Priority = priority; return t }}
}

// SetPriority sets the priority of the calling fiber's later turns; see
// [ByPriority]. On an ordinary goroutine it does nothing.
func SetPriority(priority int) { sched.SetPriority(priority) }
