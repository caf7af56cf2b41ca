package compress

import (
	"sync"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A Queue runs jobs in order on a goroutine that lasts as long as there are any.
// Inflating a connection's messages one at a time bounds the memory that a burst of them takes.
type Queue struct {
	mu   sync.Mutex
	jobs []func() // the first is running
}

// Add never waits.
func (q *Queue) Add(host sched.Host, job func()) {
	q.mu.Lock()
	q.jobs = append(q.jobs, job)
	idle := len(q.jobs) == 1
	q.mu.Unlock()
	if idle {
		host.Go(sched.Plumbing, func() {
			for next := job; next != nil; next = q.advance() {
				next()
			}
		})
	}
}

func (q *Queue) advance() (next func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.jobs[0], q.jobs = nil, q.jobs[1:]; len(q.jobs) == 0 {
		return nil
	}
	return q.jobs[0]
}
