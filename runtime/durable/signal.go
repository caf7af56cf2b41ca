package durable

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A Signal is a kind of message that fibers can wait for.
type Signal[T any] struct {
	name  string
	codec wire.Codec[T]
}

// NewSignal returns the signal with this name.
func NewSignal[T any](name string, codec wire.Codec[T]) Signal[T] {
	checkName("a signal", name)
	return Signal[T]{name, codec}
}

const maxSignals = 1000

// Send stores v for the fiber of a [Func] with this ID, which receives it once. A fiber can have 1,000
// signals of 1 MiB in all waiting. Sending to one that has finished fails with rpc.FailedPrecondition.
func (s Signal[T]) Send(ctx context.Context, to interface{ address() (*Member, string) }, id string, v T) error {
	value, err := encodeLimited(s.codec, v, "the signal")
	if err != nil {
		return err
	}
	m, function := to.address()
	return m.amend(ctx, "signal", function, id, func(h header) ([]Change, error) {
		size := h.WaitingBytes + len(value)
		switch {
		case h.version == Absent:
			return nil, notStarted(h)
		case h.State == stored.Finished:
			return nil, rpc.Errorf(rpc.FailedPrecondition, "%s has finished", &h)
		case h.Waiting >= maxSignals || size > maxValue:
			return nil, rpc.Errorf(rpc.ResourceExhausted, "%s has %d signals waiting, and with this one they would have %d bytes", &h, h.Waiting, size)
		}
		h.Inbox, h.Waiting, h.WaitingBytes = cmp.Or(h.Inbox, h.Run), h.Waiting+1, size
		return append(h.woken(), Change{Key: keyOf(signals, h.Inbox, s.name, ordered(int64(h.version))), If: Always, Action: Put, Value: value}), nil
	})
}

func (f *Func[In, Out]) address() (*Member, string) { return f.member, f.name }

// Receive returns the oldest such signal that the fiber has been sent, and waits for one if need be.
// It fails with [ErrTimeout] after the timeout, unless that is zero, and with [ErrCanceled].
func (s Signal[T]) Receive(ctx context.Context, timeout time.Duration) (v T, _ error) {
	r, operation := fiberOf(ctx, "Receive"), "wait for the signal "+strconv.Quote(s.name)
	var until time.Time
	if timeout != 0 {
		until = r.deadline(operation, timeout)
	}
	value, err := r.wait(operation, until, func(late bool) (*stored.Entry, error) {
		// Each Send changes the header, so nothing is recorded if the inbox has changed since the header was read.
		if next, prefix := r.header.Fiber, keyOf(signals, r.header.Inbox, s.name, ""); next.Waiting > 0 {
			if oldest, err := r.member().store.list(r.ctx, prefix, endOf(prefix), 1); err != nil {
				return nil, errLeaves
			} else if len(oldest) > 0 {
				next.Waiting, next.WaitingBytes = next.Waiting-1, next.WaitingBytes-len(oldest[0].Value)
				return r.append(operation, stored.Entry{Value: oldest[0].Value}, &next, Change{Key: oldest[0].Key, If: oldest[0].Version, Action: Delete})
			}
		}
		if late {
			return r.append(operation, entryOf(nil, rpc.Errorf(rpc.DeadlineExceeded, "%w", ErrTimeout)), nil)
		}
		return nil, errNotYet
	})
	if err != nil {
		return v, err
	}
	return decodeIn(r, s.codec, value, "the signal "+s.name), nil
}
