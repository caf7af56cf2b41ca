package embedded

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/rpcgen/rpcgen/internal/ring"
)

// A job is an event of a work queue that has been handed out, and not yet acknowledged.
// A worker holds it, or else it is in one pile.
type job struct {
	heldEvent
	holder   *worker
	inHolder ring.Link[job]
	// failedBy has had the last try, and does not get the job again before due.
	failedBy  *worker
	due       time.Duration // on the queue's clock
	tries     int32
	state     jobState
	suspicion suspicion
	// owesTry is true if it was a bystander when another worker vanished. That try counts if it kills one more.
	owesTry bool
	// doubtful is true if it may have been chosen without using up a try.
	doubtful bool
}

type jobState uint8

const (
	unchosen jobState = iota
	// presumed is under suspicion, and may have been chosen until its worker says otherwise.
	presumed
	chosen
)

// A suspicion says whether a job was with a worker that vanished, which it may have killed.
type suspicion uint8

const (
	cleared suspicion = iota
	// A bystander was not known to be chosen. Bystanders are handed out in small groups, so
	// that an ordinary crash costs few round trips, and a second one makes few suspects.
	bystander
	// A suspect goes only to a waiting worker, and uses up a try if that vanishes.
	suspect
)

// triesAfterCrash returns how many tries the job has used up if it kills its worker.
func (j *job) triesAfterCrash() int32 {
	if j.owesTry {
		return j.tries + 2
	}
	return j.tries + 1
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
