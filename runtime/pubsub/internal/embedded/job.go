package embedded

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/ring"
)

// A job is an event of a work queue that has been handed out, and not yet acknowledged.
// A worker holds it, or else it is in one pile.
type job struct {
	heldEvent
	holder   *worker
	inHolder ring.Link[job]
	*past
	blame events.Blame
	stage events.Stage
	// doubtful is true if it has been with a worker that vanished, even one that came back.
	doubtful bool
}

// A past is the part of a job that is nil until it first comes back. Most never do, and small jobs are faster.
type past struct {
	// failedBy has had the last try, and does not get the job again before due.
	failedBy   *worker
	due        time.Duration // on the queue's clock
	departures events.Departures
}

func (j *job) settled() bool { return j.origin == nil }

// A pile is a heap of jobs, by due time and then by age. One that is settled meanwhile stays until it is on top.
type pile []*job

func (p pile) Len() int      { return len(p) }
func (p pile) Swap(i, j int) { p[i], p[j] = p[j], p[i] }
func (p *pile) Push(j any)   { *p = append(*p, j.(*job)) }

func (p pile) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(p[i].due, p[j].due), cmp.Compare(p[i].id, p[j].id)) < 0
}

func (p *pile) Pop() any {
	last := len(*p) - 1
	j := (*p)[last]
	if (*p)[last], *p = nil, (*p)[:last]; last == 0 {
		*p = nil
	}
	return j
}

func (p *pile) add(j *job, due time.Duration) {
	j.due = due
	heap.Push(p, j)
}

// top returns the first job that is not settled, or nil.
func (p *pile) top() *job {
	for len(*p) > 0 {
		if j := (*p)[0]; !j.settled() {
			return j
		}
		heap.Pop(p)
	}
	return nil
}

// take removes and returns the top.
func (p *pile) take() *job {
	j := p.top()
	if j != nil {
		heap.Pop(p)
	}
	return j
}

// takeDue is take, unless the top is due after now.
func (p *pile) takeDue(now time.Duration) *job {
	if j := p.top(); j == nil || j.due > now {
		return nil
	}
	return p.take()
}
