package group

import (
	"context"
	"fmt"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// All waits for every member. It returns how many replies came, and an error
// if any of them failed or ctx ended first.
func (b *Broadcast) All(ctx context.Context) (count int, err error) {
	count, interrupted := b.Await(ctx, len(b.calls))
	good := 0
	for _, a := range b.arrivals[:count] {
		if a.Err == nil {
			good++
		}
	}
	if good == len(b.calls) {
		return count, nil
	}
	return count, b.fail(count, interrupted, fmt.Sprintf("%d of %d members succeeded", good, len(b.calls)))
}

// Quorum returns the n arrivals that vote accepts, or with an error, all so far.
// A nil vote accepts those without an error.
func (b *Broadcast) Quorum(ctx context.Context, n int, vote func(arrival int) bool) (arrivals []int, err error) {
	var (
		size  = len(b.calls)
		votes = make([]int, 0, max(min(n, size), 0))
		voted = map[uint64]bool{}
		count int
	)
	for seen := 0; len(votes) < n; seen++ {
		if len(votes)+size-seen < n {
			count, _ = b.Await(ctx, 0)
			return Upto(count), b.fail(count, nil, fmt.Sprintf("a quorum of %d is out of reach, with %d votes from %d members", n, len(votes), size))
		}
		if seen == count {
			if count, err = b.Await(ctx, seen+1); seen == count {
				return Upto(count), b.fail(count, err, fmt.Sprintf("%d of the %d votes needed came", len(votes), n))
			}
		}
		a := b.arrivals[seen]
		if !voted[a.From.Incarnation] && (vote == nil && a.Err == nil || vote != nil && vote(seen)) {
			// Members that were never reached have no incarnation, and are all distinct.
			voted[a.From.Incarnation] = a.From.Incarnation != 0
			votes = append(votes, seen)
		}
	}
	b.detach()
	return votes, nil
}

// Upto returns the numbers of the first count arrivals.
func Upto(count int) []int {
	arrivals := make([]int, count)
	for i := range arrivals {
		arrivals[i] = i
	}
	return arrivals
}

// fail sums up the members' errors. The code is the one that they share, if any.
func (b *Broadcast) fail(count int, interrupted error, what string) error {
	var causes []error
	code, unstarted := status.Unavailable, count == len(b.calls)
	for _, a := range b.arrivals[:count] {
		unstarted = unstarted && status.NotExecuted(a.Err)
		if a.Err == nil {
			continue
		}
		if len(causes) == 0 {
			code = status.CodeOf(a.Err)
		} else if code != status.CodeOf(a.Err) {
			code = status.Unavailable
		}
		causes = append(causes, fmt.Errorf("%s: %w", a.From.Addr, a.Err))
	}
	if interrupted != nil {
		code, causes = status.CodeOf(interrupted), append([]error{interrupted}, causes...)
	}
	sched.YieldFiber()
	return status.Summary(code, what+status.List(causes, len(causes)), unstarted, causes)
}
