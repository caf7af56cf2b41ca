package engine

import (
	"errors"
	"math"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
)

// returnCredit gives back what a call took.
func (c *conn) returnCredit(in *Inbound) {
	if owed := c.credit.Return(uint64(in.window), int(in.cost)); owed > 0 {
		c.send(&frame.Frame{Kind: frame.Credit, Window: uint64(in.window), Size: uint64(owed)})
	}
}

// reviseBudget keeps the peer told of its budget.
func (c *conn) reviseBudget() {
	for _, f := range c.credit.Revise(c.lock.memory.Budget()) {
		c.send(&f)
	}
}

func (c *conn) onCredit(f *frame.Frame) error {
	w := c.windows[f.Window]
	if w == nil || f.Size > math.MaxInt32 {
		return errors.New("the peer returned credit that it never had")
	}
	w.used = max(w.used-int(f.Size), 0)
	c.releaseWaiting(w)
	return nil
}

func (c *conn) releaseWaiting(w *window) {
	for w.used < w.size && w.waiting.calls.Front() != nil {
		c.release(w.waiting.pop(), w, frame.Contended)
	}
}

func (c *conn) onBudget(f *frame.Frame) {
	c.setBudget(mux.ReadBudget(f.Size))
	for _, w := range c.sortedWindows() {
		w.size = mux.WindowSize(w.number, c.theirs.Budget)
		c.releaseWaiting(w)
	}
	c.largeItems.PassTurn()
	c.unread.Wanted.PassTurn()
	c.largeReplies.PassTurn()
	c.relieve()
}

func (c *conn) setBudget(budget int) { c.theirs.Budget, c.bulk.Budget = budget, budget }
