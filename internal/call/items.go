package call

import (
	"cmp"
	"context"
	"io"
	"iter"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Responses returns the iterator of a call's response stream, of which m is an
// item. Opening the call only then means that an unused iterator holds nothing.
func Responses[T any](ctx context.Context, m *Message[T], open func(context.Context) *StreamCall) iter.Seq2[T, error] {
	var used atomic.Bool
	return func(yield func(T, error) bool) {
		if used.Swap(true) {
			var zero T
			yield(zero, status.Errorf(status.FailedPrecondition, "this stream has been ranged over already; call the stub again"))
			return
		}
		call := open(ctx)
		defer call.Close()
		// The call itself watches ctx, and its error knows whether it started.
		receiveItems(ctx, context.Background(), m, call.call.Stream(), yield)
	}
}

// Requests returns the iterator of a handler's request stream. Ranging over it
// again goes on from where the last loop stopped.
func Requests[T any](ctx context.Context, m *Message[T], in *engine.Inbound) iter.Seq2[T, error] {
	s := in.Stream() // the iterator may outlive in
	return func(yield func(T, error) bool) {
		if !s.Claim() {
			var zero T
			yield(zero, status.Errorf(status.FailedPrecondition, "this stream is being ranged over already"))
			return
		}
		defer s.Unclaim()
		receiveItems(ctx, ctx, m, s, yield)
	}
}

// receiveItems yields items, and then an error unless the stream was complete.
func receiveItems[T any](ctx, waitCtx context.Context, m *Message[T], s *engine.Stream, yield func(T, error) bool) {
	for {
		var v T
		item, err := s.Receive(waitCtx)
		switch {
		case err == io.EOF: //nolint:errorlint // an error that wraps it is not a clean end
			return
		case err != nil:
		case ctx.Err() != nil:
			err = status.Interrupted(ctx, ctx.Err())
		default:
			v, err = decode(m, s.Node(), item)
			s.ReleaseItem() // the reader may pause for long
		}
		if err != nil {
			s.Fail(err)
		}
		if !yield(v, err) || err != nil {
			return
		}
	}
}

// Respond sends a handler's response stream, and returns how it ended.
func Respond[T any](ctx context.Context, m *Message[T], in *engine.Inbound, items iter.Seq2[T, error]) error {
	defer startFeeding(ctx)()
	if err := sendItems(ctx, m, in.Stream(), items); err != nil {
		return err
	}
	// An iterator that stops because its call is over has not completed the stream.
	if err := cmp.Or(in.Context().Err(), ctx.Err()); err != nil {
		return status.Interrupted(ctx, err)
	}
	return nil
}

// Feed sends a call's request stream from beside the caller.
func Feed[T any](m *Message[T], call *StreamCall, items iter.Seq2[T, error]) {
	call.feed(func(ctx context.Context) error { return sendItems(ctx, m, call.call.Stream(), items) })
}

func sendItems[T any](ctx context.Context, m *Message[T], s *engine.Stream, items iter.Seq2[T, error]) error {
	if items == nil {
		return nil
	}
	for v, err := range items {
		if err != nil {
			return err
		}
		item, failed := Encode(m, s.Node(), v)
		if failed != nil {
			return failed
		}
		if err := s.Send(ctx, item); err != nil {
			return err
		}
	}
	// An iterator may have stopped only because its waits began to fail.
	if l := sched.CurrentLoop(); l != nil && l.Closed() {
		return sched.ErrClosed
	}
	return nil
}

// An ItemSender is shown an encoded item, and told whether the next has arrived already.
type ItemSender func(item []byte, more bool) error

// PassOn gives send the items that s receives. It returns nil after the last of a complete stream.
func PassOn(ctx context.Context, s *engine.Stream, send ItemSender) error {
	for {
		item, err := s.Receive(ctx)
		switch {
		case err == io.EOF: //nolint:errorlint // an error that wraps it is not a clean end
			return nil
		case err != nil:
		case ctx.Err() != nil:
			err = status.Interrupted(ctx, ctx.Err())
		default:
			err = send(item, s.HasNext())
		}
		if err != nil {
			return err
		}
	}
}
