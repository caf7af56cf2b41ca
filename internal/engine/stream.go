package engine

import (
	"context"
	"errors"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/stream"
)

const (
	// maxGrowth is how much the windows of one connection's streams may grow in all.
	maxGrowth = 64 << 20
	// A stream's sender waits while this much of it is unwritten.
	maxUnsentItems = 128 << 10
)

// streaming is the part of a connection that carries streams, of either side's calls.
type streaming struct {
	streams map[uint64]*carrier
	growth  int // of their receive windows
	unread  stream.Unread
}

// A Stream is the items of a call on a node.
type Stream struct {
	stream.Stream
	node     *Node
	carrier  carrier
	compress bool // the items that this side sends
}

// A carrier implements stream.Carrier. It is guarded by the peer's lock.
type carrier struct {
	stream *stream.Stream
	conn   *conn
	id     uint64
	held   int // bytes charged to the peer
	growth int // of the window
	// hasLeftovers keeps held charged after the call's end; see stream.Unread.Keep.
	hasLeftovers bool
	compress     bool
	sent         stream.Sent
}

// Node returns the node that this side of the stream is on.
func (s *Stream) Node() *Node { return s.node }

func (s *Stream) attach(c *conn, id uint64) {
	s.carrier = carrier{stream: &s.Stream, conn: c, id: id, compress: s.compress}
	c.streams[id] = &s.carrier
	s.Attach(&s.carrier)
}

func (s *carrier) attached() bool { return s.conn.streams[s.id] == s }

func (s *carrier) detach() {
	c := s.conn
	delete(c.streams, s.id)
	if !s.hasLeftovers {
		s.hold(-s.held)
	}
	c.unread.Stop(&s.sent)
	s.grow(-s.growth)
}

func (s *carrier) hold(bytes int) {
	s.held += bytes
	s.conn.lock.memory.Charge(bytes)
}

func (s *carrier) grow(bytes int) {
	if bytes != 0 {
		s.growth += bytes
		s.conn.growth += bytes
		s.conn.node.growth.Add(int64(bytes))
	}
}

// Queue waits for the connection to take what the stream has queued before:
// credit alone would let a slow link pile up every stream's whole window.
func (s *carrier) Queue(ctx context.Context, item *buffer.Buffer) error {
	c, id, size := s.conn, s.id, item.Size()
	if s.compress {
		c.deflate(item)
	}
	sent := item.Smallest().Size()
	c.lock.Lock()
	defer c.lock.Unlock()
	if size > c.theirs.MaxMessage {
		return status.OverLimit("a stream's item", size, c.theirs.MaxMessage, "receiver")
	}
	if err := s.awaitBudget(ctx, size+mux.ItemOverhead); err != nil {
		return err
	}
	mostUnsent := maxUnsentItems
	if c.lock.memory.Held() > 2*c.credit.Budget {
		mostUnsent = 0 // this side is short of memory too
	}
	f := c.bulk.Find(id)
	for ; f.Bytes() > mostUnsent && s.attached(); f = c.bulk.Find(id) {
		f.Awaited = true
		if err := c.lock.await(ctx, &s.stream.Writable, "room in a stream"); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
	if sent > frame.PartSize {
		if err := c.largeItems.Await(ctx, c.lock); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
	if !s.attached() {
		return stream.ErrOver
	}
	item = item.Shrink()
	inflated := uint64(item.InflatedSize())
	switch {
	case sent > frame.PartSize:
		c.sendLarge(frame.Frame{Kind: frame.Item, ID: id, Inflated: inflated}, item, sent)
		return nil
	case f == nil:
		f = c.flow(id)
	}
	c.bulk.Send(f, &frame.Frame{Kind: frame.Item, ID: id, Inflated: inflated, Payload: item.Data()})
	item.Release()
	return nil
}

// awaitBudget counts an item as unread. One that does not fit the peer's
// budget waits until its reader has run dry and wants it.
func (s *carrier) awaitBudget(ctx context.Context, cost int) error {
	c := s.conn
	fits := c.unread.Fits(&s.sent, cost, max(c.node.limits.ConnectionStreams, limits.DefaultStreams))
	if !fits && s.attached() {
		c.sendBulk(&frame.Frame{Kind: frame.Blocked, ID: s.id})
		for s.sent.Blocked = true; s.sent.Blocked; {
			if err := c.lock.await(ctx, &s.stream.Writable, "a stream's reader"); err != nil {
				return status.Interrupted(ctx, err)
			}
		}
		if err := c.unread.Wanted.Await(ctx, c.lock); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
	if !s.attached() {
		return stream.ErrOver
	}
	c.unread.Add(&s.sent, cost, !fits)
	return nil
}

func (s *carrier) QueueEnd() {
	s.conn.lock.Lock()
	defer s.conn.lock.Unlock()
	if s.attached() {
		s.conn.sendBulk(&frame.Frame{Kind: frame.End, ID: s.id})
	}
}

func (s *carrier) Grant(g stream.Grant) (growth int) {
	c, n := s.conn, s.conn.node
	c.lock.Lock()
	defer c.lock.Unlock()
	switch {
	case s.attached():
		// Credit is a promise to hold that much, so it stays well within what Share.Afford allows a peer and the node.
		growth = max(min(g.Growth, min(maxGrowth, n.limits.Memory/8)-c.growth, n.limits.Memory/4-int(n.growth.Load())), 0)
		s.grow(growth)
		more := frame.Frame{Kind: frame.More, ID: s.id, Size: uint64(g.Read + growth), Window: uint64(s.growth)}
		if g.Wants {
			more.Flags = frame.Wanted
		}
		c.send(&more)
	case !s.hasLeftovers:
		return 0
	case g.Got:
		c.send(&frame.Frame{Kind: frame.More, ID: s.id})
	}
	s.hold(-g.Read)
	return growth
}

// FreeLeftovers tells the peer that the reader of a call that has ended is done with its items.
func (s *Stream) FreeLeftovers() {
	if !s.Used() {
		return
	}
	c := s.carrier.conn
	c.lock.Lock()
	defer c.lock.Unlock()
	if s := &s.carrier; s.hasLeftovers {
		s.hasLeftovers = false
		s.hold(-s.held)
		c.lock.memory.Sync() // the connection may be gone
		c.send(&frame.Frame{Kind: frame.Cancel, ID: s.id})
	}
}

func (c *conn) onStreamFrame(f *frame.Frame) (err error) {
	var large *buffer.Buffer
	s := c.streams[f.ID]
	switch {
	case s == nil: // its call has ended
		if f.Kind == frame.More {
			c.unread.ReadEnded(f.ID)
		}
		return nil
	case f.Kind == frame.Item:
		cost := len(f.Payload) + mux.ItemOverhead
		if len(f.Payload) > min(mux.MaxPacked, c.node.limits.Message) || c.parts.Has(f.ID) || f.Inflated != 0 {
			if large, err = c.finishMessage(f, nil); err != nil {
				return err
			}
			cost = max(large.Size(), large.InflatedSize()) + mux.ItemOverhead
		}
		if err := c.lock.memory.Afford(cost, "receiver"); err != nil {
			c.abort(f.ID, err)
			return nil
		}
		s.hold(cost)
	case f.Kind == frame.More:
		c.unread.Read(&s.sent, f)
	case f.Kind == frame.End && c.isOurs(f.ID):
		return errors.New("a response stream ended without a reply")
	}
	if wake := s.stream.Take(f, large); wake != nil {
		c.lock.raise(wake)
	}
	return nil
}
