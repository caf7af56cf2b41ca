package rpc

import (
	"context"
	"errors"
	"io"
	"iter"
	"sync"

	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/stream"
)

// A Sender turns Send and Close calls into the iterator of one stream: a stub's
// argument, or a handler's result. Its methods may be called from any goroutine or fiber.
type Sender[T any] struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	changed sched.Cond
	offer   *offer[T]
	end     error // io.EOF after Close
}

type offer[T any] struct {
	item         T
	taken, wrote bool
	settled      sched.Signal
}

var errSenderClosed = Errorf(FailedPrecondition, "the sender is closed")

// NewSender returns a sender that lasts as long as ctx at most.
func NewSender[T any](ctx context.Context) *Sender[T] {
	s := new(Sender[T])
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	return s
}

// Context ends when the stream's call is over, even if nothing is being sent.
func (s *Sender[T]) Context() context.Context { return s.ctx }

// Send waits until the stream has taken item, after which the caller may change it.
// Nothing takes items before the stream is being ranged over, so send from another
// goroutine or fiber than the one that will do that, or will return the iterator.
func (s *Sender[T]) Send(item T) error {
	o := &offer[T]{item: item}
	if err := s.post(o); err != nil {
		return err
	}
	if err := o.settled.Wait(s.ctx, "a stream to take an item"); err != nil {
		s.mu.Lock()
		taken := o.taken
		if !taken {
			s.offer = nil
			s.changed.Broadcast()
		}
		s.mu.Unlock()
		if !taken {
			return Errorf(CodeOf(err), "the stream did not take the item: %w", status.Interrupted(s.ctx, err))
		}
		o.settled.Block("a stream to take an item")
	}
	if !o.wrote {
		return stream.ErrOver
	}
	return nil
}

func (s *Sender[T]) post(o *offer[T]) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.end == nil {
		if s.offer == nil {
			s.offer = o
			s.changed.Broadcast()
			return nil
		}
		if err := s.changed.Wait(s.ctx, &s.mu, "a stream to take an item"); err != nil {
			return status.Interrupted(s.ctx, err)
		}
	}
	return errSenderClosed
}

// Close ends the stream. That is a clean end, unless the sender's context has ended.
func (s *Sender[T]) Close() { s.CloseWithError(nil) }

// CloseWithError ends the stream, and unless err is nil, fails its call.
func (s *Sender[T]) CloseWithError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end == nil {
		if err == nil && s.ctx.Err() != nil {
			err = status.Interrupted(s.ctx, s.ctx.Err())
		}
		s.end = io.EOF
		if err != nil {
			s.end = senderFailure{err}
		}
		s.changed.Broadcast()
	}
}

// senderFailure keeps a user's io.EOF from looking like a clean end.
type senderFailure struct{ error }

// Seq returns the stream's iterator, which can be used once.
func (s *Sender[T]) Seq() iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		defer s.cancel(stream.ErrOver)
		if fed := call.FeedContext(); fed != nil {
			defer sched.CurrentHost().OnDone(fed, func() { s.cancel(context.Cause(fed)) })()
		}
		for {
			o, err := s.take()
			if failure, failed := errors.AsType[senderFailure](err); failed {
				var zero T
				yield(zero, failure.error)
			}
			if err != nil || !o.hand(yield) {
				return
			}
		}
	}
}

func (o *offer[T]) hand(yield func(T, error) bool) bool {
	defer o.settled.Raise()
	wrote := yield(o.item, nil)
	o.wrote = wrote
	return wrote
}

func (s *Sender[T]) take() (*offer[T], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.offer == nil {
		if s.end != nil {
			return nil, s.end
		}
		if err := s.changed.Wait(s.ctx, &s.mu, "an item to send"); err != nil && s.end == nil {
			return nil, senderFailure{status.Interrupted(s.ctx, err)}
		}
	}
	o := s.offer
	s.offer, o.taken = nil, true
	s.changed.Broadcast()
	return o, nil
}
