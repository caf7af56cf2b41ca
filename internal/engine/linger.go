package engine

import (
	"container/heap"
	"reflect"
	"slices"
	"sync"
	"time"
	"unsafe"
	"weak"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// lingerers close the Done channels of finished calls at their deadlines. Nearly
// always nobody holds such a channel any more, so they are held weakly.
type lingerers struct {
	mu      sync.Mutex
	queue   lingerQueue
	sweepAt int
	stop    func() bool
	ended   bool
}

type lingerer struct {
	deadline time.Time
	// done points to what the channel does: package weak takes only pointers.
	done weak.Pointer[byte]
}

func (l lingerer) channel() chan struct{} {
	p := l.done.Value()
	return *(*chan struct{})(unsafe.Pointer(&p))
}

func isClosed(done chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func closeOnce(done chan struct{}) {
	if done != nil && !isClosed(done) {
		close(done)
	}
}

func (l *lingerers) close(done chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	closeOnce(done)
}

// sweepPeriod bounds how long the entries of collected channels stay.
const sweepPeriod = 10 * time.Second

func (l *lingerers) add(deadline time.Time, done chan struct{}) {
	entry := lingerer{deadline, weak.Make((*byte)(reflect.ValueOf(done).UnsafePointer()))}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		closeOnce(done)
		return
	}
	if len(l.queue) >= l.sweepAt {
		l.sweep()
	}
	l.queue = append(l.queue, entry)
	heap.Fix(&l.queue, len(l.queue)-1)
	if l.queue[0] == entry {
		l.arm()
	}
}

func (l *lingerers) sweep() {
	l.queue = slices.Clone(slices.DeleteFunc(l.queue, func(e lingerer) bool { return e.channel() == nil }))
	heap.Init(&l.queue)
	l.sweepAt = 2*len(l.queue) + 1024
}

func (l *lingerers) arm() {
	wait := min(time.Until(l.queue[0].deadline), sweepPeriod)
	stopAll(l.stop)
	l.stop = sched.System.AfterFunc(wait, l.expire)
}

func (l *lingerers) expire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	due := 0
	for now := time.Now(); len(l.queue) > 0 && !l.queue[0].deadline.After(now); due++ {
		closeOnce(l.queue[0].channel())
		heap.Pop(&l.queue)
	}
	if due == 0 || len(l.queue) == 0 {
		l.sweep()
	}
	if len(l.queue) > 0 {
		l.arm()
	}
}

// end closes them all, with the node.
func (l *lingerers) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.queue {
		closeOnce(e.channel())
	}
	stopAll(l.stop)
	l.queue, l.ended = nil, true
}

// A lingerQueue is a heap with the earliest deadline first.
type lingerQueue []lingerer

func (q lingerQueue) Len() int           { return len(q) }
func (q lingerQueue) Less(i, j int) bool { return q[i].deadline.Before(q[j].deadline) }
func (q lingerQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *lingerQueue) Push(e any)        { *q = append(*q, e.(lingerer)) }

// Pop returns nothing, to spare the allocation.
func (q *lingerQueue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}
