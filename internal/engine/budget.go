package engine

import (
	"math"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
)

// noBudget is the budget that a peer gives by announcing none; see buffer.Share.Budget.
const noBudget = math.MaxInt

// reviseBudget tells the peer when its budget has halved or doubled.
func (c *conn) reviseBudget() {
	budget := c.lock.memory.Budget()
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
	c.setBudget(readBudget(f.Size))
	for _, w := range c.sortedWindows() {
		w.size = windowSize(w.number, c.theirs.Budget)
		c.releaseWaiting(w)
	}
	c.largeItems.passTurn(c)
	c.unread.wanted.passTurn(c)
	c.largeReplies.passTurn(c)
	c.relieve()
}

func (c *conn) setBudget(budget int) { c.theirs.Budget, c.bulk.Budget = budget, budget }

func readBudget(bytes uint64) int { return int(min(max(bytes, buffer.MinBudget), math.MaxInt-1)) }

// windowSize is how many bytes of requests may wait in the given window.
func windowSize(number uint64, budget int) int {
	if number&1 != 0 {
		return min(bulkWindow, budget/4)
	}
	return min(orderedWindow, budget/4)
}
