package mux

import (
	"math"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
)

// These are fixed by the protocol.
const (
	// CallOverhead and ItemOverhead are what a message costs in credit beyond
	// its bytes, so that empty messages are bounded too.
	CallOverhead = 256
	ItemOverhead = 64
	// The credit that a caller starts with, if its budget allows.
	orderedWindow = 4 << 20
	bulkWindow    = 16 << 20
)

// NoBudget is the budget that a peer gives by announcing none; see buffer.Share.Budget.
const NoBudget = math.MaxInt

// ReadBudget returns the budget that a peer has announced.
func ReadBudget(bytes uint64) int { return int(min(max(bytes, buffer.MinBudget), NoBudget-1)) }

// WindowSize is how many bytes of requests may wait in the given window. Each of a server's
// queues has two: number 2q for its ordered calls, and 2q+1 for large unordered ones.
func WindowSize(window uint64, budget int) int {
	if window&1 != 0 {
		return min(bulkWindow, budget/4)
	}
	return min(orderedWindow, budget/4)
}

// Credit is what a server owes its caller for requests that have left their windows.
type Credit struct {
	// Budget is the caller's, as last announced.
	Budget int
	owed   []int // by window
}

// Return takes back what a request cost. It gives what to pay now, once that is worth a frame.
func (c *Credit) Return(window uint64, cost int) (pay int) {
	for uint64(len(c.owed)) <= window {
		c.owed = append(c.owed, 0)
	}
	if c.owed[window] += cost; c.owed[window] >= WindowSize(window, c.Budget)/8 {
		pay, c.owed[window] = c.owed[window], 0
	}
	return pay
}

// Revise returns the frames that announce a new budget, if it is half or double the last.
func (c *Credit) Revise(budget int) []frame.Frame {
	if budget > c.Budget/2 && budget/2 < c.Budget {
		return nil
	}
	c.Budget = budget
	frames := []frame.Frame{{Kind: frame.Budget, Size: uint64(budget)}}
	// What was too little to be worth a frame may now fill the caller's window.
	for window, owed := range c.owed {
		if owed > 0 {
			frames = append(frames, frame.Frame{Kind: frame.Credit, Window: uint64(window), Size: uint64(owed)})
		}
	}
	clear(c.owed)
	return frames
}
