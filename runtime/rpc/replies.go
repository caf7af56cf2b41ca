package rpc

import (
	"context"
	"fmt"
	"iter"

	"github.com/rpcgen/rpcgen/internal/engine"
)

// A Reply is one member's outcome of a broadcast.
type Reply[T any] struct {
	From  Member
	Value T
	Err   error
}

func replyOf[T any](a engine.Arrival[T]) Reply[T] { return Reply[T]{Member(a.From), a.Value, a.Err} }

// Replies are the outcomes of a broadcast, exactly one for each member, in the
// order that they come. Reading them does not use them up, so the methods can be combined.
type Replies[T any] engine.Broadcast[T]

func (r *Replies[T]) engine() *engine.Broadcast[T] { return (*engine.Broadcast[T])(r) }

// Each runs f as a fiber for every reply, including those that are there already.
func (r *Replies[T]) Each(f func(Reply[T])) {
	r.engine().Each(func(a engine.Arrival[T]) { f(replyOf(a)) })
}

// Seq yields the replies as they come. If ctx ends first, it yields a last one
// with no member and the context's error.
func (r *Replies[T]) Seq(ctx context.Context) iter.Seq[Reply[T]] {
	return func(yield func(Reply[T]) bool) {
		for i := range r.engine().Size() {
			arrivals, err := r.engine().Await(ctx, i+1)
			if i >= len(arrivals) {
				yield(Reply[T]{Err: err})
				return
			}
			if !yield(replyOf(arrivals[i])) {
				return
			}
		}
	}
}

// All waits for every member. It returns the replies that came, and an error if
// any of them failed or ctx ended first.
func (r *Replies[T]) All(ctx context.Context) ([]Reply[T], error) {
	size := r.engine().Size()
	arrivals, interrupted := r.engine().Await(ctx, size)
	good := 0
	for _, a := range arrivals {
		if a.Err == nil {
			good++
		}
	}
	if good == size {
		return repliesOf(arrivals), nil
	}
	return r.fail(arrivals, interrupted, fmt.Sprintf("%d of %d members succeeded", good, size))
}

// First waits for one reply without an error; see [Replies.Quorum].
func (r *Replies[T]) First(ctx context.Context) (Reply[T], error) {
	votes, err := r.Quorum(ctx, 1)
	if err != nil {
		return Reply[T]{Err: err}, err
	}
	return votes[0], nil
}

// Quorum waits for n replies without an error, and returns them. A node that is
// in the group under two addresses counts once.
//
// It fails as soon as n cannot be reached, and then returns all the replies so
// far, and an error that wraps each member's.
//
// After it succeeds, the other calls ignore their context's cancellation. They run
// until its deadline, or for 30 seconds if it has none, or until [Replies.Cancel].
func (r *Replies[T]) Quorum(ctx context.Context, n int) ([]Reply[T], error) {
	return r.QuorumFunc(ctx, n, func(reply Reply[T]) bool { return reply.Err == nil })
}

// QuorumFunc is [Replies.Quorum] with vote deciding which replies count. It sees
// failed ones too, on the caller's goroutine or fiber.
func (r *Replies[T]) QuorumFunc(ctx context.Context, n int, vote func(Reply[T]) bool) ([]Reply[T], error) {
	var (
		b           = r.engine()
		votes       = make([]Reply[T], 0, max(min(n, b.Size()), 0))
		voted       = map[uint64]bool{}
		arrivals    []engine.Arrival[T]
		interrupted error
	)
	for seen := 0; len(votes) < n; seen++ {
		if len(votes)+b.Size()-seen < n {
			arrivals, _ = b.Await(ctx, 0)
			return r.fail(arrivals, nil, fmt.Sprintf("a quorum of %d is out of reach, with %d votes from %d members", n, len(votes), b.Size()))
		}
		if seen == len(arrivals) {
			if arrivals, interrupted = b.Await(ctx, seen+1); seen == len(arrivals) {
				return r.fail(arrivals, interrupted, fmt.Sprintf("%d of the %d votes needed came", len(votes), n))
			}
		}
		// Members that were never reached have no incarnation, and are all distinct.
		if reply := replyOf(arrivals[seen]); !voted[reply.From.Incarnation] && vote(reply) {
			voted[reply.From.Incarnation] = reply.From.Incarnation != 0
			votes = append(votes, reply)
		}
	}
	b.Detach()
	return votes, nil
}

// Cancel abandons the calls that have not finished. Each still gets its reply, with an error.
func (r *Replies[T]) Cancel() { r.engine().Cancel() }

func repliesOf[T any](arrivals []engine.Arrival[T]) []Reply[T] {
	replies := make([]Reply[T], len(arrivals))
	for i, a := range arrivals {
		replies[i] = replyOf(a)
	}
	return replies
}

// fail sums up the members' errors. The code is the one that they share, if any.
func (r *Replies[T]) fail(arrivals []engine.Arrival[T], interrupted error, what string) ([]Reply[T], error) {
	var causes []error
	code, notExecuted := engine.Unavailable, len(arrivals) == r.engine().Size()
	for _, a := range arrivals {
		notExecuted = notExecuted && NotExecuted(a.Err)
		if a.Err == nil {
			continue
		}
		if len(causes) == 0 {
			code = engine.CodeOf(a.Err)
		} else if code != engine.CodeOf(a.Err) {
			code = engine.Unavailable
		}
		causes = append(causes, fmt.Errorf("%s: %w", a.From.Addr, a.Err))
	}
	if interrupted != nil {
		code, causes = engine.CodeOf(interrupted), append([]error{interrupted}, causes...)
	}
	engine.YieldFiber()
	return repliesOf(arrivals), engine.Summary(code, what+engine.List(causes, len(causes)), notExecuted, causes)
}
