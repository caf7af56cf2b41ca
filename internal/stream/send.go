package stream

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// reserve waits until the call is sent and the peer has room, and pays cost. What is left
// becomes the allowance, so that most items need not come here. A debt stays with the
// credit, whose cap would otherwise swallow the repayment of a large item.
func (s *Stream) reserve(ctx context.Context, cost int) error {
	for {
		s.mu.Lock()
		over, room := s.over, s.allowance+s.credit
		open := over == nil && s.carrier != nil && (room > 0 || cost == 0)
		if open {
			s.allowance, s.credit, s.used = max(room-cost, 0), min(room-cost, 0), true
		}
		s.mu.Unlock()
		switch {
		case open:
			return nil
		case over != nil:
			return ErrOver
		}
		if err := s.Writable.Wait(ctx, "room in a stream"); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
}

// Send takes over item, and waits until the peer has room for it.
func (s *Stream) Send(ctx context.Context, item *buffer.Buffer) (err error) {
	cost := item.Size() + mux.ItemOverhead
	if s.CheckSent != nil {
		err = s.CheckSent(item.Data())
	}
	if err == nil && cost <= s.allowance {
		s.allowance -= cost
	} else if err == nil {
		err = s.reserve(ctx, cost)
	}
	if err == nil {
		err = s.carrier.Queue(ctx, item)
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

// CloseSend tells the handler that the request stream is complete.
func (s *Stream) CloseSend(ctx context.Context) error {
	err := s.reserve(ctx, 0)
	if err == nil {
		s.carrier.QueueEnd()
	}
	return err
}
