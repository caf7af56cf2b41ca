package engine

import (
	"math"

	"github.com/rpcgen/rpcgen/internal/frame"
)

// A budget is how many bytes a peer may have waiting at this node: unread in its streams, or
// unstarted in its calls. It shrinks as memory runs short, so that senders are slowed well
// before link.afford refuses anything.
const (
	minBudget = 16 << 10
	// noBudget is that of a peer which announces none.
	noBudget = math.MaxInt
	// A link that holds busyMemory bytes counts among those that share the memory.
	busyMemory = 64 << 10
)

// budget is the link's part of what the other links leave of half the node's memory.
func (l *link) budget() int {
	n := l.node
	free, busy := n.limits.Memory/2-(int(n.memory.Load())-l.told), int(n.busyLinks.Load())
	if l.told < busyMemory {
		busy++
	}
	return max(free/(2*max(busy, 2)), minBudget)
}

// reviseBudget tells the peer when its budget has halved or doubled.
func (c *conn) reviseBudget() {
	budget := c.link.budget()
	if budget > c.budget/2 && budget/2 < c.budget {
		return
	}
	c.budget = budget
	c.send(&frame.Frame{Kind: frame.Budget, Size: uint64(budget)})
	// What was too little to be worth a frame may now fill the peer's window.
	for number := range c.owed {
		c.payCredit(uint64(number))
	}
}

func (c *conn) onBudget(f *frame.Frame) {
	c.theirs.budget = readBudget(f.Size)
	for _, w := range c.sortedWindows() {
		w.size = windowSize(w.number, c.theirs.budget)
		c.releaseWaiting(w)
	}
	c.largeItems.passTurn(c)
	c.unread.wanted.passTurn(c)
	c.largeReplies.passTurn(c)
	c.relieve()
}

func readBudget(bytes uint64) int { return int(min(max(bytes, minBudget), math.MaxInt-1)) }

// windowSize is how many bytes of requests may wait in the given window.
func windowSize(number uint64, budget int) int {
	if number&1 != 0 {
		return min(bulkWindow, budget/4)
	}
	return min(orderedWindow, budget/4)
}
