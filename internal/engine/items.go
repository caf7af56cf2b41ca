package engine

import (
	"cmp"
	"context"
	"io"
	"iter"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// Responses returns the iterator of a call's response stream, of which m is an
// item. Opening the call only then means that an unused iterator holds nothing.
func Responses[T any](ctx context.Context, m *Message[T], open func(context.Context) *StreamCall) iter.Seq2[T, error] {
	var used atomic.Bool
	return func(yield func(T, error) bool) {
		if used.Swap(true) {
			var zero T
			yield(zero, Errorf(FailedPrecondition, "this stream has been ranged over already; call the stub again"))
			return
		}
		call := open(ctx)
		defer call.Close()
		// The call itself watches ctx, and its error knows whether it started.
		receiveItems(ctx, context.Background(), m, call.call.stream, yield)
	}
}

// Requests returns the iterator of a handler's request stream. Ranging over it
// again goes on from where the last loop stopped.
func Requests[T any](ctx context.Context, m *Message[T], in *Inbound) iter.Seq2[T, error] {
	s := in.stream // the iterator may outlive in
	return func(yield func(T, error) bool) {
		if s.receiving.Swap(true) {
			var zero T
			yield(zero, Errorf(FailedPrecondition, "this stream is being ranged over already"))
			return
		}
		defer s.receiving.Store(false)
		receiveItems(ctx, ctx, m, s, yield)
	}
}

// receiveItems yields items, and then an error unless the stream was complete.
func receiveItems[T any](ctx, waitCtx context.Context, m *Message[T], s *Stream, yield func(T, error) bool) {
	for {
		var v T
		item, err := s.receive(waitCtx)
		switch {
		case err == io.EOF: //nolint:errorlint // an error that wraps it is not a clean end
			return
		case err != nil:
		case ctx.Err() != nil:
			err = Interrupted(ctx, ctx.Err())
		default:
			v, err = decode(m, s.node, item)
			s.releaseSpent() // the reader may pause for long
		}
		if err != nil {
			s.fail(err)
		}
		if !yield(v, err) || err != nil {
			return
		}
	}
}

// Respond sends a handler's response stream, and returns how it ended.
func Respond[T any](ctx context.Context, m *Message[T], in *Inbound, items iter.Seq2[T, error]) error {
	defer startFeeding(ctx)()
	if err := sendItems(ctx, m, in.stream, items); err != nil {
		return err
	}
	// An iterator that stops because its call is over has not completed the stream.
	if err := cmp.Or(in.ctx.Err(), ctx.Err()); err != nil {
		return Interrupted(ctx, err)
	}
	return nil
}

// Feed sends a call's request stream from beside the caller.
func Feed[T any](m *Message[T], call *StreamCall, items iter.Seq2[T, error]) {
	call.feed(func(ctx context.Context) error { return sendItems(ctx, m, call.call.stream, items) })
}

func sendItems[T any](ctx context.Context, m *Message[T], s *Stream, items iter.Seq2[T, error]) error {
	if items == nil {
		return nil
	}
	for v, err := range items {
		if err != nil {
			return err
		}
		item, failed := Encode(m, s.node, v)
		if failed != nil {
			return failed
		}
		if err := s.send(ctx, item); err != nil {
			return err
		}
	}
	// An iterator may have stopped only because its waits began to fail.
	if l := sched.CurrentLoop(); l != nil && l.Closed() {
		return sched.ErrClosed
	}
	return nil
}
