package stream

import (
	"context"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/compress"
	"github.com/rpcgen/rpcgen/internal/metadata"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// receiver is the part of a stream that only its receiver touches.
type receiver struct {
	claimed  atomic.Bool
	broken   error
	items    mux.Unpacker
	consumed int // since the last grant
	grown    int // what the window has gained
	starved  bool
	wanted   bool // the next item is over the budget, and so is paid for at once
	received int  // since the fiber last let others run
}

// Claim makes the caller the stream's receiver until Unclaim, unless it has one.
func (s *Stream) Claim() bool { return !s.claimed.Swap(true) }

// Unclaim undoes Claim.
func (s *Stream) Unclaim() { s.claimed.Store(false) }

// HasNext reports whether Receive has an item at hand.
func (s *Stream) HasNext() bool { return s.items.HasNext() }

// HasArrivals reports whether items wait for Receive to take them in.
func (s *Stream) HasArrivals() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.arrived) > 0 || s.blocked
}

// ReleaseItem frees what Receive has returned, ahead of its next call.
func (s *Stream) ReleaseItem() { s.items.ReleaseSpent() }

// AwaitHeader waits for the first sign of the response, and reports whether its
// header has come. Only the receiver of the call's items may use it.
func (s *Stream) AwaitHeader() (header map[string][]string, came bool) {
	for {
		s.mu.Lock()
		header, begun := s.header, len(s.arrived) > 0 || s.blocked || s.inputEnd != nil
		s.mu.Unlock()
		if header != nil || begun || s.readable.Wait(context.Background(), "a stream's header") != nil {
			return metadata.Decode(header), header != nil
		}
	}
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
	if size := s.items.Inflated(); size != 0 {
		inflated, err := compress.Inflate(item, size)
		if s.items.Replace(inflated); err != nil {
			s.broken = status.Errorf(status.Internal, "cannot decode a stream's item: %w", err)
			return nil, s.broken
		}
		item = inflated.Bytes
	}
	cost := len(item) + mux.ItemOverhead
	if s.consumed += cost; s.consumed >= (firstWindow+s.grown)/4 || s.wanted {
		s.grant(false)
	}
	if s.received += cost; s.received >= fairShare {
		s.received = 0
		sched.YieldFiber()
	}
	if s.CheckReceived != nil {
		if s.broken = s.CheckReceived(item); s.broken != nil {
			return nil, s.broken
		}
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
			s.grant(true)
		}
		if err := s.readable.Wait(ctx, "a stream's next item"); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
}

// grant returns credit. The window grows only for a receiver that keeps up, so
// a slow one holds little memory.
func (s *Stream) grant(wants bool) {
	g := Grant{Read: s.consumed, Wants: wants, Got: s.wanted}
	if s.starved {
		g.Growth = min(s.consumed, maxWindow-firstWindow-s.grown)
	}
	s.grown += s.carrier.Grant(g)
	s.consumed, s.starved, s.wanted = 0, false, wants
}
