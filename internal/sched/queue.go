package sched

import (
	"container/heap"
	"context"
	"math"
)

// maxBacklog is how many turns may be queued before AwaitRoom waits.
const maxBacklog = 1 << 16

// Post queues a task to run as a fiber. A closed loop still runs it, so that no
// callback is lost; its waits fail at once.
func (l *Loop) Post(task Task) {
	// The fiber that has the turn needs no lock, unless it would overtake what others have posted.
	if f := l.watch.running.Load(); f != nil && f.goid.Load() == GoroutineID() && !l.pending.Load() {
		l.local = append(l.local, task)
		return
	}
	l.PostTimes(task, 1)
}

// PostTimes is Post, several times over.
func (l *Loop) PostTimes(task Task, times int) { l.post(times, task) }

// A Batch gathers tasks, to post those for one loop under one lock.
type Batch struct {
	loop  *Loop
	tasks [16]Task
	count int
}

// Add may post the tasks before this one. Post must follow.
func (b *Batch) Add(l *Loop, task Task) {
	if l != b.loop || b.count == len(b.tasks) {
		b.Post()
	}
	b.loop, b.tasks[b.count] = l, task
	b.count++
}

// Post posts what has been added.
func (b *Batch) Post() {
	if b.count > 0 {
		b.loop.post(1, b.tasks[:b.count]...)
		b.count = 0
	}
}

func (l *Loop) post(times int, tasks ...Task) {
	l.mu.Lock()
	idle, driven := len(l.posted) == 0, l.driven
	for range times {
		l.posted = append(l.posted, tasks...)
	}
	l.driven = true
	if idle {
		l.pending.Store(true)
	}
	if len(l.posted)+l.ranked >= maxBacklog {
		l.crowded.Store(true)
	}
	l.mu.Unlock()
	if !driven {
		l.host.Go(Application, l.drive)
	} else if idle {
		l.work.Raise()
	}
}

// AwaitRoom holds back a goroutine that produces work faster than the loop runs it.
func (l *Loop) AwaitRoom(ctx context.Context) error {
	if !l.crowded.Load() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.crowded.Load() && !l.closed.Load() {
		if err := l.changed.Wait(ctx, &l.mu, "room on the loop"); err != nil {
			return err
		}
	}
	return nil
}

// ClaimSpareTime reports whether the running fiber can make a system call without keeping others
// waiting. It can once in each turn, if no other fiber is ready.
func (l *Loop) ClaimSpareTime() bool {
	turn := l.watch.turns.Load()
	spare := l.spentTurn != turn && l.next == len(l.batch) && len(l.local) == 0 && !l.pending.Load()
	l.spentTurn = turn
	return spare
}

// peek returns the next turn's task, or nil.
func (l *Loop) peek() Task {
	if l.next == len(l.batch) && !l.refill() {
		return nil
	}
	return l.batch[l.next]
}

func (l *Loop) advance() {
	l.batch[l.next] = nil
	l.next++
	l.watch.turns.Add(1)
}

// refill reports whether there is a next batch.
func (l *Loop) refill() bool {
	if cap(l.batch) > maxBacklog {
		l.batch = nil
	}
	l.batch, l.next = l.batch[:0], 0
	switch {
	case l.ranking != nil:
		l.rank()
	case len(l.local) > 0:
		l.batch, l.local = l.local, l.batch
	case l.pending.Load():
		l.mu.Lock()
		l.batch, l.posted = l.posted, l.batch
		l.tookPosted()
		l.mu.Unlock()
	}
	return len(l.batch) > 0
}

// tookPosted is called with mu held.
func (l *Loop) tookPosted() {
	l.pending.Store(false)
	if l.crowded.Load() && l.ranked < maxBacklog/2 {
		l.crowded.Store(false)
		l.changed.Broadcast()
	}
}

// rank makes a batch of the one most urgent task.
func (l *Loop) rank() {
	l.local = l.ranking.take(l.local)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.posted = l.ranking.take(l.posted)
	if l.ranked = l.ranking.Len(); l.ranked > 0 {
		l.batch = append(l.batch, l.ranking.pop())
	}
	l.tookPosted()
}

// An urgent task only interrupts waits, and must not starve behind the fibers that it would end.
type urgent func()

func (u urgent) Run() { u() }

func priorityOf(task Task) int {
	switch t := task.(type) {
	case *fiber:
		return t.Priority
	case *job:
		return t.Priority
	case urgent:
		return math.MaxInt
	}
	return 0
}

// A ranking is a heap of the priorities that have ready tasks, each with its own queue.
type ranking struct {
	levels levels
	queues map[int][]Task
	length int
}

func (r *ranking) Len() int { return r.length }

// take returns tasks emptied.
func (r *ranking) take(tasks []Task) []Task {
	for _, task := range tasks {
		priority := priorityOf(task)
		queue, known := r.queues[priority]
		if !known {
			heap.Push(&r.levels, priority)
		}
		r.queues[priority] = append(queue, task)
	}
	r.length += len(tasks)
	if cap(tasks) > maxBacklog {
		return nil
	}
	clear(tasks)
	return tasks[:0]
}

func (r *ranking) pop() Task {
	top := r.levels[0]
	queue := r.queues[top]
	task := queue[0]
	queue[0] = nil
	if r.queues[top] = queue[1:]; len(queue) == 1 {
		delete(r.queues, top)
		heap.Pop(&r.levels)
	}
	r.length--
	return task
}

type levels []int

func (h levels) Len() int           { return len(h) }
func (h levels) Less(i, j int) bool { return h[i] > h[j] }
func (h levels) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }

func (h *levels) Push(level any) {
	priority, _ := level.(int)
	*h = append(*h, priority)
}

func (h *levels) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
