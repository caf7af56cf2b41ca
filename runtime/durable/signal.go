package durable

import (
	"context"
	"slices"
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
	return m.amend(ctx, "signal", function, id, func(h header) (*stored.Fiber, error) {
		size := len(value)
		for _, waiting := range h.Signals {
			size += len(waiting.Value)
		}
		switch {
		case h.version == Absent:
			return nil, notStarted(h)
		case h.State == stored.Finished:
			return nil, rpc.Errorf(rpc.FailedPrecondition, "%s has finished", &h)
		case len(h.Signals) >= maxSignals || size > maxValue:
			return nil, rpc.Errorf(rpc.ResourceExhausted, "%s has %d signals waiting, and with this one they would have %d bytes", &h, len(h.Signals), size)
		}
		h.Signals = append(h.Signals, stored.Signal{Name: s.name, Value: value})
		return &h.Fiber, nil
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
	value, err := r.wait(operation, until, func(late bool) (*stored.Entry, *stored.Fiber) {
		if at := slices.IndexFunc(r.header.Signals, func(waiting stored.Signal) bool { return waiting.Name == s.name }); at >= 0 {
			next := r.header.Fiber
			next.Signals = slices.Delete(slices.Clone(next.Signals), at, at+1)
			return &stored.Entry{Value: r.header.Signals[at].Value}, &next
		} else if late {
			return new(entryOf(nil, rpc.Errorf(rpc.DeadlineExceeded, "%w", ErrTimeout))), nil
		}
		return nil, nil
	})
	if err != nil {
		return v, err
	}
	return decodeIn(r, s.codec, value, "the signal "+s.name), nil
}
