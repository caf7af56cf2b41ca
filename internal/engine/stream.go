package engine

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// fairShare is how much a fiber sends or receives before it lets others run.
const fairShare = 64 << 10

// streaming is the part of a connection that carries streams, of either side's calls.
type streaming struct {
	streams map[uint64]*Stream
	growth  int // of their receive windows
	unread  unread
}

// A Stream is one side's view of a call's items, in both directions. It has
// one sender and one receiver.
type Stream struct {
	node               *Node
	writable, readable sched.Signal
	// Guarded by the peer's lock.
	held   int // bytes charged to it
	growth int // of the window
	// hasLeftovers keeps held charged after the call's end; see keepCounting.
	hasLeftovers bool
	unread       unreadItems // of those that this side sends

	mu       sync.Mutex
	conn     *conn // nil until the call is sent, and fixed once used is set
	id       uint64
	credit   int
	used     bool   // something was sent, so the call cannot move to another member
	header   []byte // not nil once it has come
	arrived  []mux.Arrival
	blocked  bool  // the sender waits until those have been read
	inputEnd error // io.EOF, or why the items stop
	over     error // why nothing more can be sent

	streamReceiver

	// Only the sender touches these.
	allowance int // taken from credit, and never negative
	sent      int
}

// streamReceiver is the part of a stream that only its receiver touches.
type streamReceiver struct {
	claimed  atomic.Bool
	broken   error
	items    mux.Unpacker
	consumed int
	window   int
	starved  bool
	wanted   bool // the next item is over the budget, and so is paid for at once
	received int
}

func newStream(n *Node) *Stream {
	return &Stream{node: n, streamReceiver: streamReceiver{window: streamWindow}}
}

// Node returns the node that this side of the stream is on.
func (s *Stream) Node() *Node { return s.node }

// Claim makes the caller the stream's receiver until Unclaim, unless it has one.
func (s *Stream) Claim() bool { return !s.claimed.Swap(true) }

// Unclaim undoes Claim.
func (s *Stream) Unclaim() { s.claimed.Store(false) }

// HasNext reports whether Receive has an item at hand.
func (s *Stream) HasNext() bool { return s.items.HasNext() }

// ReleaseItem frees what Receive has returned, ahead of its next call.
func (s *Stream) ReleaseItem() { s.items.ReleaseSpent() }

// attach is called with the peer's lock held.
func (s *Stream) attach(c *conn, id uint64) {
	c.streams[id] = s
	s.mu.Lock()
	s.conn, s.id, s.credit = c, id, streamWindow
	s.mu.Unlock()
	s.writable.Raise()
}

// Rewind readies the stream for another attempt, unless this one has used it.
func (s *Stream) Rewind() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.used {
		s.conn, s.credit = nil, 0
	}
	return !s.used
}

// Finish ends both directions. Items that have arrived can still be received,
// and then comes why, which is io.EOF for a clean end.
func (s *Stream) Finish(why error) {
	s.mu.Lock()
	if s.over == nil {
		s.over = why
	}
	if s.inputEnd == nil {
		s.inputEnd = why
	}
	s.mu.Unlock()
	s.writable.Raise()
	s.readable.Raise()
}

// ErrStreamOver is what sending returns when the call has ended.
var ErrStreamOver = status.Errorf(status.Canceled, "the call is over")

// reserve waits until the call is sent and the peer has room, and pays cost. What is left
// becomes the allowance, so that most items need not come here. A debt stays with the
// credit, whose cap would otherwise swallow the repayment of a large item.
func (s *Stream) reserve(ctx context.Context, cost int) error {
	for {
		s.mu.Lock()
		over, room := s.over, s.allowance+s.credit
		open := over == nil && s.conn != nil && (room > 0 || cost == 0)
		if open {
			s.allowance, s.credit, s.used = max(room-cost, 0), min(room-cost, 0), true
		}
		s.mu.Unlock()
		switch {
		case open:
			return nil
		case over != nil:
			return ErrStreamOver
		}
		if err := s.writable.Wait(ctx, "room in a stream"); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
}

// Send takes over item, and waits until the peer has room for it.
func (s *Stream) Send(ctx context.Context, item *buffer.Buffer) (err error) {
	cost := item.Size() + itemOverhead
	if cost <= s.allowance {
		s.allowance -= cost
	} else {
		err = s.reserve(ctx, cost)
	}
	if err == nil {
		err = s.queue(ctx, item)
	}
	if err != nil {
		item.Release()
		return err
	}
	if s.sent += cost; s.sent >= fairShare {
		s.sent = 0
		sched.YieldFiber()
	}
	return nil
}

// queue waits for the connection to take what the stream has queued before:
// credit alone would let a slow link pile up every stream's whole window.
func (s *Stream) queue(ctx context.Context, item *buffer.Buffer) error {
	c, id, size := s.conn, s.id, item.Size()
	c.lock.Lock()
	defer c.lock.Unlock()
	if size > c.theirs.MaxMessage {
		return status.OverLimit("a stream's item", size, c.theirs.MaxMessage, "receiver")
	}
	if err := c.awaitBudget(ctx, s, size+itemOverhead); err != nil {
		return err
	}
	mostUnsent := maxUnsentItems
	if c.lock.memory.Held() > 2*c.budget {
		mostUnsent = 0 // this side is short of memory too
	}
	f := c.bulk.Find(id)
	for ; f.Bytes() > mostUnsent && c.streams[id] == s; f = c.bulk.Find(id) {
		f.Awaited = true
		if err := c.lock.await(ctx, &s.writable, "room in a stream"); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
	if size > frame.PartSize {
		if err := c.largeItems.await(ctx, c); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
	switch {
	case c.streams[id] != s:
		return ErrStreamOver
	case size > frame.PartSize:
		c.sendLarge(frame.Frame{Kind: frame.Item, ID: id}, item, size)
		return nil
	case f == nil:
		f = c.flow(id)
	}
	c.bulk.Send(f, &frame.Frame{Kind: frame.Item, ID: id, Payload: item.Data()})
	item.Release()
	return nil
}

// CloseSend tells the handler that the request stream is complete.
func (s *Stream) CloseSend(ctx context.Context) error {
	if err := s.reserve(ctx, 0); err != nil {
		return err
	}
	c, id := s.conn, s.id
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.streams[id] == s {
		c.sendBulk(&frame.Frame{Kind: frame.End, ID: id})
	}
	return nil
}

// Receive returns the next item, which is valid until the next call, or io.EOF
// itself after the last of a complete stream.
func (s *Stream) Receive(ctx context.Context) ([]byte, error) {
	if s.broken != nil {
		return nil, s.broken
	}
	item, ok := s.items.Next()
	if !ok {
		if err := s.refill(ctx); err != nil {
			return nil, err
		}
		item, _ = s.items.Next()
	}
	cost := len(item) + itemOverhead
	if s.consumed += cost; s.consumed >= s.window/4 || s.wanted {
		s.grant(0)
	}
	if s.received += cost; s.received >= fairShare {
		s.received = 0
		sched.YieldFiber()
	}
	return item, nil
}

// Fail keeps a receiver that has missed an item from reading on to a clean end.
func (s *Stream) Fail(err error) { s.broken = err }

func (s *Stream) refill(ctx context.Context) error {
	for {
		s.mu.Lock()
		s.arrived = s.items.Refill(s.arrived)
		end, wanted := s.inputEnd, s.blocked && !s.HasNext()
		s.blocked = s.blocked && !wanted
		s.mu.Unlock()
		switch {
		case s.HasNext():
			return nil
		case end != nil:
			return end
		}
		if s.starved, s.received = true, 0; wanted {
			s.grant(frame.Wanted)
		}
		if err := s.readable.Wait(ctx, "a stream's next item"); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
}

// grant returns credit. The window grows only for a receiver that keeps up, so
// a slow one holds little memory.
func (s *Stream) grant(flags uint64) {
	growth := 0
	s.mu.Lock()
	c, id := s.conn, s.id
	s.mu.Unlock()
	c.lock.Lock()
	if c.streams[id] == s {
		if s.starved {
			growth = c.grow(min(s.consumed, maxStreamWindow-s.window))
		}
		s.growth += growth
		c.lock.memory.Charge(-s.consumed)
		s.held -= s.consumed
		c.send(&frame.Frame{Kind: frame.More, ID: id, Size: uint64(s.consumed + growth), Window: uint64(s.growth), Flags: flags})
	} else if s.hasLeftovers {
		if s.wanted {
			c.send(&frame.Frame{Kind: frame.More, ID: id})
		}
		c.lock.memory.Charge(-s.consumed)
		s.held -= s.consumed
	}
	c.lock.Unlock()
	s.window += growth
	s.consumed, s.starved, s.wanted = 0, false, flags&frame.Wanted != 0
}

// grow returns how much of want a stream may add to its window. Credit is a promise
// to hold that much, so it stays well within what Share.Afford allows a peer and the node.
func (c *conn) grow(want int) int {
	n := c.lock.node
	growth := min(want, min(maxGrowth, n.limits.Memory/8)-c.growth, n.limits.Memory/4-int(n.growth.Load()))
	if growth <= 0 {
		return 0
	}
	c.growth += growth
	n.growth.Add(int64(growth))
	return growth
}

func (c *conn) onStreamFrame(f *frame.Frame) error {
	s := c.streams[f.ID]
	if s == nil {
		if f.Kind == frame.More {
			c.freeWanted(c.unread.ended[f.ID])
		}
		return nil // its call has ended
	}
	var large *buffer.Buffer
	if f.Kind == frame.Item {
		cost := len(f.Payload) + itemOverhead
		if len(f.Payload) > min(mux.MaxPacked, c.node.limits.Message) || c.parts.Has(f.ID) {
			var err error
			if large, err = c.parts.Finish(f, nil); err != nil {
				return err
			}
			cost = large.Size() + itemOverhead
		}
		if err := c.lock.memory.Afford(cost, "receiver"); err != nil {
			c.abort(f.ID, err)
			return nil
		}
		c.lock.memory.Charge(cost)
		s.held += cost
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case f.Kind == frame.More:
		s.credit = min(s.credit+int(min(f.Size, 1<<30)), maxStreamWindow)
		c.countRead(s, f)
		c.lock.raise(&s.writable)
	case s.inputEnd != nil:
	case f.Kind == frame.Blocked:
		s.blocked, s.used = true, true
		c.lock.raise(&s.readable)
	case f.Kind == frame.Item:
		s.used = true
		if len(s.arrived) == 0 {
			c.lock.raise(&s.readable)
		}
		if large != nil {
			s.arrived = append(s.arrived, mux.Whole(large))
		} else {
			s.arrived = mux.Pack(s.arrived, f.Payload)
		}
	case c.isOurs(f.ID):
		return errors.New("a response stream ended without a reply")
	default:
		s.inputEnd = io.EOF
		c.lock.raise(&s.readable)
	}
	return nil
}
