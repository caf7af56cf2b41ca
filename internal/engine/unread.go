package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/status"
)

// unread keeps the items that a connection's streams send within the peer's budget. The
// streams' own windows do not: there can be thousands, and an item may overdraw one.
type unread struct {
	total int
	// ended has the bytes of streams whose handlers have returned, until their readers finish.
	ended map[uint64]*unreadItems
	// wanted has the items sent beyond the budget, until they are read. Many readers may want one at once.
	wanted inTransit
}

// unreadItems is one stream's part of that, guarded by the peer's lock.
type unreadItems struct {
	bytes int
	// growth is what the reader has added to the window. It has set that memory aside.
	growth int
	// blocked lasts until the reader wants an item.
	blocked bool
	wanted  int // the cost of its item in unread.wanted
}

// maxUncounted is how many unread bytes a stream may leave behind without the cost of a further frame.
const maxUncounted = 8 << 10

// awaitBudget counts an item of s as unread. Once the budget is spent, a stream has only a small
// share left, and beyond that it waits until its reader has run dry and wants the item.
func (c *conn) awaitBudget(ctx context.Context, s *Stream, cost int) error {
	if u, budget := &s.unread, c.theirs.Budget; cost > budget-c.unread.total && c.streams[s.id] == s {
		share := budget / max(c.node.limits.ConnectionStreams, defaultStreams)
		if u.bytes+cost > share+u.growth {
			if err := c.awaitWanted(ctx, s, cost); err != nil {
				return status.Interrupted(ctx, err)
			}
		}
	}
	if c.streams[s.id] != s {
		return ErrStreamOver
	}
	s.unread.bytes += cost
	c.unread.total += cost
	return nil
}

func (c *conn) awaitWanted(ctx context.Context, s *Stream, cost int) error {
	c.sendBulk(&frame.Frame{Kind: frame.Blocked, ID: s.id})
	for s.unread.blocked = true; s.unread.blocked; { // the call's end clears it too
		if err := c.lock.await(ctx, &s.writable, "a stream's reader"); err != nil {
			return err
		}
	}
	wanted := &c.unread.wanted
	err := wanted.await(ctx, c)
	if err == nil && c.streams[s.id] == s {
		s.unread.wanted = cost
		wanted.add(cost)
	}
	return err
}

// freeWanted follows the reading of a stream's item, or the end of its counting.
func (c *conn) freeWanted(u *unreadItems) {
	if u != nil && u.wanted > 0 {
		c.unread.wanted.remove(c, u.wanted)
		u.wanted = 0
	}
}

// stopCounting forgets a stream's unread items.
func (c *conn) stopCounting(u *unreadItems) {
	c.freeWanted(u)
	c.unread.total -= u.bytes
	*u = unreadItems{}
}

// countRead takes in a More frame for s.
func (c *conn) countRead(s *Stream, f *frame.Frame) {
	u, growth := &s.unread, int(min(f.Window, maxStreamWindow))
	read := min(max(int(min(f.Size, 1<<30))-(growth-u.growth), 0), u.bytes)
	u.bytes, u.growth = u.bytes-read, growth
	c.unread.total -= read
	c.freeWanted(u)
	if f.Flags&frame.Wanted != 0 {
		u.blocked = false
	}
}

// keepCounting marks the reply of a stream that leaves many bytes unread. They
// count until the reader answers with a Cancel.
func (c *conn) keepCounting(s *Stream, reply *frame.Frame) {
	if s.unread.bytes <= maxUncounted || c.theirs.Budget == noBudget || len(c.unread.ended) >= c.node.limits.ConnectionStreams {
		return
	}
	if c.unread.ended == nil {
		c.unread.ended = map[uint64]*unreadItems{}
	}
	reply.Flags |= frame.Unread
	c.unread.ended[reply.ID], s.unread = new(s.unread), unreadItems{}
}

// forgetEnded takes in the Cancel of a call.
func (c *conn) forgetEnded(id uint64) {
	if u := c.unread.ended[id]; u != nil {
		c.stopCounting(u)
		delete(c.unread.ended, id)
	}
}

// FreeLeftovers is the reader's side of keepCounting. It is called once the call has ended.
func (s *Stream) FreeLeftovers() {
	s.mu.Lock()
	c, id := s.conn, s.id
	s.mu.Unlock()
	if c == nil {
		return
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	if s.hasLeftovers {
		c.lock.memory.Charge(-s.held)
		c.lock.memory.Sync() // the connection may be gone
		s.held, s.hasLeftovers = 0, false
		c.send(&frame.Frame{Kind: frame.Cancel, ID: id})
	}
}
