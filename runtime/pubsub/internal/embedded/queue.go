package embedded

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
)

// A queue is a work queue, or the dead letters of one. Its subscription has no owner, and
// collects the events that have not been handed out. This file follows a job's life, deal.go
// decides who gets it, and worker.go hears what becomes of it.
type queue struct {
	subscription
	d *Dispatcher
	// Each of the two has a backlog of its own, so dead letters take no room from events.
	main, dead *queue
	born       time.Time
	joins      int // of workers, ever

	jobs       jobTable
	tableBytes int // what the backlog is charged for it
	// A job that no worker holds is in one of these, or in a worker's shunned. The uprooted are for newcomers.
	resting, uprooted, suspects, returned pile
	held, unchosen                        int // jobs, among all workers

	workers ring.List[worker]
	staff   int // the workers that are connected
	// Those who are waiting are hungry, and those who only have room are roomy.
	hungry, roomy, shunning ring.List[worker]
	watch
}

func (d *Dispatcher) newQueue(spec events.Spec) *queue {
	q, dead := new(queue), new(queue)
	for _, each := range []*queue{q, dead} {
		each.workQueue, each.d, each.main, each.dead, each.born = each, d, q, dead, time.Now()
		each.keep, each.allBytes, each.patience = true, &d.bytes, events.Patience
	}
	q.spec, dead.spec = spec, events.Spec{Queue: &events.Queue{Name: spec.Queue.Name, Dead: true}}
	d.queues[spec.Queue.Name] = q
	d.subscribed++
	return q
}

// collects is false while only readers of its dead letters have come.
func (q *queue) collects() bool { return q.inAll.Linked() }

// define gives the queue the terms of a worker.
func (q *queue) define(spec events.Spec) {
	first := !q.collects()
	if q.spec, q.poolSize = spec, spec.PoolSize; first {
		q.d.arrivals++
		q.arrival = q.d.arrivals
		q.d.subscriptions.Push(&q.inAll, &q.subscription)
		q.d.routes.add(&q.subscription)
	}
}

func (d *Dispatcher) deleteQueue(name string) error {
	main := d.queues[name]
	if main == nil {
		return events.NoQueue(name)
	}
	if main.collects() {
		main.inAll.Remove()
		d.routes.remove(&main.subscription)
	}
	for _, q := range []*queue{main, main.dead} {
		for _, j := range q.jobs.all() {
			q.settle(j)
		}
		for w := range q.workers.All() {
			w.queue, w.dealt, w.dealtCount, w.shunned, w.presumed = nil, nil, 0, nil, nil
			w.tell()
		}
		q.alarm.stop()
	}
	main.shedQueued(0)
	delete(d.queues, name)
	d.subscribed--
	return nil
}

// each calls do for the jobs that have these IDs.
func (q *queue) each(spans []events.Span, do func(*job)) {
	for _, span := range spans {
		visit := func(id uint64) {
			if j := q.jobs.find(id); j != nil && span.First <= id && id <= span.Last {
				do(j)
			}
		}
		if span.Last-span.First < uint64(q.jobs.count) {
			for n := range span.Last - span.First + 1 {
				visit(span.First + n)
			}
			continue
		}
		// A span can be of any length, so it must not set the cost.
		for _, j := range q.jobs.all() {
			visit(j.id)
		}
	}
}

// settle forgets a job.
func (q *queue) settle(j *job) {
	if j.holder != nil {
		j.holder.release(j)
	}
	q.jobs.remove(j)
	q.account(j.origin, -1, -len(j.record))
	j.origin, j.record = nil, nil
}

// account charges the backlog for jobs that have entered the table, or with negative numbers, left it.
func (q *queue) account(origin *source, jobs, bytes int) {
	grown := q.jobs.memory() - q.tableBytes
	q.heldCount, q.tableBytes = q.heldCount+jobs, q.tableBytes+grown
	q.charge(origin, jobs, bytes+grown)
	*q.allBytes += grown
}

// takeBack takes a job from its worker. The result is a copy, which may stay long, and keeps no other job alive.
func (q *queue) takeBack(j *job) *job {
	j.holder.release(j)
	alone := new(*j)
	if alone.past == nil {
		alone.past = new(past)
	}
	q.isolate(&alone.heldEvent)
	q.jobs.put(alone)
	return alone
}

// putBack has a job wait for a worker, and for another than shunner until due, if shunner is still there.
func (q *queue) putBack(j *job, shunner *worker, due time.Duration) {
	switch until := j.departures.Until(q.spec.Queue); {
	case until > q.now():
		q.uprooted.add(j, until)
		q.wakeBy(until)
	case q.care(j) != events.Clear:
		q.suspects.add(j, 0)
	case shunner == nil || !shunner.present:
		q.returned.add(j, 0)
	default:
		if shunner.shunned.add(j, due); !shunner.inShunning.Linked() {
			q.shunning.Push(&shunner.inShunning, shunner)
		}
		q.wakeBy(due)
	}
}

// giveBack takes back a job that its worker has not chosen.
func (q *queue) giveBack(j *job) {
	w := j.holder
	if j = q.takeBack(j); j.failedBy != nil && j.due > q.now() {
		q.putBack(j, j.failedBy, j.due)
		return
	}
	// The worker may still be waiting, for an event that suits its rule.
	j.failedBy = nil
	q.putBack(j, w, q.now()+events.Patience)
}

// fail takes back a job that has used up a try. A refused one rests before the next.
func (q *queue) fail(j *job, why protocol.Outcome) {
	w, terms := j.holder, q.spec.Queue
	if j = q.takeBack(j); why == protocol.Abandoned {
		j.departures.Add(q.now())
	}
	switch j.blame, j.failedBy = terms.Failed(j.blame), w; {
	case terms.Spent(j.blame):
		q.bury(j)
	case why == protocol.Refused:
		q.resting.add(j, q.now()+terms.Pause(int(j.blame.Tries)))
		q.wakeBy(j.due)
	default:
		q.putBack(j, w, q.now()+q.ackTime())
	}
}

// reclaim takes back a job from a worker that has vanished, with no other job if alone.
func (q *queue) reclaim(j *job, alone bool) {
	j = q.takeBack(j)
	blame := q.spec.Queue.Crashed(j.blame, j.stage, alone)
	if blame.Tries > j.blame.Tries {
		j.departures.Add(q.now())
	}
	if j.blame, j.doubtful = blame, true; q.spec.Queue.Spent(blame) {
		q.bury(j)
	} else {
		q.putBack(j, nil, 0)
	}
}

func (q *queue) care(j *job) events.Care { return q.spec.Queue.Care(j.blame) }

func (q *queue) bury(j *job) {
	letter := &job{heldEvent: j.heldEvent, past: new(past), blame: events.Blame{Tries: j.blame.Tries}}
	q.dead.jobs.put(letter)
	q.dead.account(j.origin, 1, len(j.record))
	q.dead.returned.add(letter, 0)
	q.settle(j)
	if q.buried++; q.buried == 1 {
		q.firstBuried = j.id
	}
}

// shed gives up events that no worker holds, until at most that many are left, and that many bytes.
func (q *queue) shed(count, size int) {
	q.shedQueued(size)
	before := q.lost
	// A job that no worker holds has a source of its own.
	for (q.heldCount > count || q.bytes+(q.heldCount-q.held)*sourceBytes > size) && q.returned.top() != nil {
		q.settle(q.returned.take())
		q.lost++
	}
	if q == q.dead && q.lost > before {
		q.d.log.Warn("rpcgen: a pubsub queue has no room for its dead letters, and has dropped the oldest", "queue", q.spec.Queue.Name, "events", q.lost-before)
	}
}
