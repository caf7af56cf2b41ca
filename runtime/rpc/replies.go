package rpc

import (
	"context"
	"iter"

	"github.com/rpcgen/rpcgen/internal/group"
)

// A Reply is one member's outcome of a broadcast.
type Reply[T any] struct {
	From  Member
	Value T
	Err   error
}

func replyOf[T any](r *Replies[T], arrival int) Reply[T] {
	a, value := group.ArrivalOf((*group.Replies[T])(r), arrival)
	return Reply[T]{Member(a.From), value, a.Err}
}

func repliesOf[T any](r *Replies[T], arrivals []int) []Reply[T] {
	replies := make([]Reply[T], len(arrivals))
	for i, a := range arrivals {
		replies[i] = replyOf(r, a)
	}
	return replies
}

// Replies are the outcomes of a broadcast, exactly one for each member, in the
// order that they come. Reading them does not use them up, so the methods can be combined.
type Replies[T any] group.Replies[T]

func broadcastOf[T any](r *Replies[T]) *group.Broadcast {
	return group.BroadcastOf((*group.Replies[T])(r))
}

// Each runs f as a fiber for every reply, including those that are there already.
func (r *Replies[T]) Each(f func(Reply[T])) {
	broadcastOf(r).Each(func(arrival int) { f(replyOf(r, arrival)) })
}

// Seq yields the replies as they come. If ctx ends first, it yields a last one
// with no member and the context's error.
func (r *Replies[T]) Seq(ctx context.Context) iter.Seq[Reply[T]] {
	return func(yield func(Reply[T]) bool) {
		for i := range broadcastOf(r).Size() {
			if count, err := broadcastOf(r).Await(ctx, i+1); i >= count {
				yield(Reply[T]{Err: err})
				return
			}
			if !yield(replyOf(r, i)) {
				return
			}
		}
	}
}

// All waits for every member. It returns the replies that came, and an error if
// any of them failed or ctx ended first.
func (r *Replies[T]) All(ctx context.Context) ([]Reply[T], error) {
	count, err := broadcastOf(r).All(ctx)
	return repliesOf(r, group.Upto(count)), err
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
	arrivals, err := broadcastOf(r).Quorum(ctx, n, nil)
	return repliesOf(r, arrivals), err
}

// QuorumFunc is [Replies.Quorum] with vote deciding which replies count. It sees
// failed ones too, on the caller's goroutine or fiber.
func (r *Replies[T]) QuorumFunc(ctx context.Context, n int, vote func(Reply[T]) bool) ([]Reply[T], error) {
	arrivals, err := broadcastOf(r).Quorum(ctx, n, func(arrival int) bool { return vote(replyOf(r, arrival)) })
	return repliesOf(r, arrivals), err
}

// Cancel abandons the calls that have not finished. Each still gets its reply, with an error.
func (r *Replies[T]) Cancel() { broadcastOf(r).Cancel() }
