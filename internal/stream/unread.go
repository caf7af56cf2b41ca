package stream

import (
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/mux"
)

// Unread keeps the items that a connection's streams send within the peer's budget. The
// streams' own windows do not: there can be thousands, and an item may overdraw one.
type Unread struct {
	total int
	// ended has the bytes of streams whose handlers have returned, until their readers finish.
	ended map[uint64]*Sent
	// Wanted has the items sent beyond the budget, until they are read. Many readers may want one at once.
	Wanted limits.InTransit
}

// Sent is one stream's part of Unread.
type Sent struct {
	// Blocked lasts until the reader wants an item, or the counting stops.
	Blocked bool
	bytes   int
	// growth is what the reader has added to the window. It has set that memory aside.
	growth int
	wanted int // the cost of its item in Unread.Wanted
}

// maxUncounted is how many unread bytes a stream may leave behind without the cost of a further frame.
const maxUncounted = 8 << 10

// Fits reports whether a stream may send an item without being asked for it. Once
// the budget is spent, each of the most streams that there can be has only its share left.
func (u *Unread) Fits(s *Sent, cost, mostStreams int) bool {
	budget := *u.Wanted.Budget
	return cost <= budget-u.total || s.bytes+cost <= budget/mostStreams+s.growth
}

// Add counts an item that fits, or that its reader has asked for.
func (u *Unread) Add(s *Sent, cost int, wanted bool) {
	s.bytes += cost
	u.total += cost
	if wanted {
		s.wanted = cost
		u.Wanted.Add(cost)
	}
}

// Read takes in a More frame.
func (u *Unread) Read(s *Sent, f *frame.Frame) {
	growth := int(min(f.Window, maxWindow))
	read := min(max(int(min(f.Size, 1<<30))-(growth-s.growth), 0), s.bytes)
	s.bytes, s.growth = s.bytes-read, growth
	u.total -= read
	u.freeWanted(s)
	if f.Flags&frame.Wanted != 0 {
		s.Blocked = false
	}
}

func (u *Unread) freeWanted(s *Sent) {
	if s != nil && s.wanted > 0 {
		u.Wanted.Remove(s.wanted)
		s.wanted = 0
	}
}

// Stop forgets a stream's unread items.
func (u *Unread) Stop(s *Sent) {
	u.freeWanted(s)
	u.total -= s.bytes
	*s = Sent{}
}

// Keep goes on counting the items of a call that has ended, if they are many, until StopEnded. It reports whether it does.
func (u *Unread) Keep(id uint64, s *Sent, mostStreams int) bool {
	if s.bytes <= maxUncounted || *u.Wanted.Budget == mux.NoBudget || len(u.ended) >= mostStreams {
		return false
	}
	if u.ended == nil {
		u.ended = map[uint64]*Sent{}
	}
	u.ended[id], *s = new(*s), Sent{}
	return true
}

// ReadEnded takes in a More frame for a call that has ended.
func (u *Unread) ReadEnded(id uint64) { u.freeWanted(u.ended[id]) }

// StopEnded takes in the Cancel of a call.
func (u *Unread) StopEnded(id uint64) {
	if s := u.ended[id]; s != nil {
		u.Stop(s)
		delete(u.ended, id)
	}
}
