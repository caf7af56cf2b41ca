// Package jobs is a job queue to test conformance with, and bugs to plant in it.
package jobs

//go:generate go tool rpcgen .

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// ErrDuplicate refuses a job that has been submitted and is not done.
//
//rpcgen:error
var ErrDuplicate = errors.New("duplicate job")

// A Queue runs jobs one at a time, in the order that they were submitted.
//
//rpcgen:service
type Queue interface {
	// Submit adds a job, and returns how many are ahead of it.
	Submit(ctx context.Context, job string) (int, error)
	// Cancel removes a job, unless it has started.
	Cancel(ctx context.Context, job string) (bool, error)
	// Done yields each job that has been run, from the first.
	Done(ctx context.Context) iter.Seq2[string, error]
}

// A Bug is a way for a queue to deviate.
type Bug int

// The bugs.
const (
	NoBug Bug = iota
	CountsItself
	AcceptsDuplicates
	CancelKeepsJob
	RunsNewestFirst
	ForgetsJob
	ReportsTwice
	CancelHangs
)

const jobTime = 10 * time.Millisecond

// Serve registers a new queue on a node.
func Serve(node *rpc.Node, bug Bug) {
	RegisterQueue(node, &queue{node: node, bug: bug, wake: func() {}}, rpc.OnLoop)
}

type queue struct {
	node *rpc.Node
	bug  Bug
	// The first job of pending is running.
	pending, done []string
	wake          func()
}

func (q *queue) Submit(_ context.Context, job string) (int, error) {
	if slices.Contains(q.pending, job) && q.bug != AcceptsDuplicates {
		return 0, ErrDuplicate
	}
	ahead := len(q.pending)
	q.pending = append(q.pending, job)
	switch {
	case ahead == 0:
		q.node.Go(q.work)
	case q.bug == RunsNewestFirst:
		q.pending = slices.Insert(q.pending[:ahead], 1, job)
	case q.bug == CountsItself:
		ahead++
	}
	return ahead, nil
}

func (q *queue) Cancel(ctx context.Context, job string) (bool, error) {
	if q.bug == CancelHangs {
		return false, loop.Sleep(ctx, time.Hour)
	}
	i := slices.Index(q.pending, job)
	if i > 0 && q.bug != CancelKeepsJob {
		q.pending = slices.Delete(q.pending, i, i+1)
	}
	return i > 0, nil
}

func (q *queue) work(ctx context.Context) {
	for len(q.pending) > 0 && loop.Sleep(ctx, jobTime) == nil {
		job := q.pending[0]
		q.pending = q.pending[1:]
		if q.bug != ForgetsJob || len(q.pending) > 0 {
			q.done = append(q.done, job)
		}
		if q.bug == ReportsTwice && len(q.pending) == 0 {
			q.done = append(q.done, job)
		}
		q.wake()
	}
}

func (q *queue) Done(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for sent := 0; ; sent++ {
			for sent == len(q.done) {
				_, err := loop.Park(ctx, func(resume func(bool, error)) { q.wake = func() { resume(true, nil) } })
				if err != nil {
					yield("", err)
					return
				}
			}
			if !yield(q.done[sent], nil) {
				return
			}
		}
	}
}
