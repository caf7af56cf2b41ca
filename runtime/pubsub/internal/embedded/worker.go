package embedded

import (
	"math"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
)

// A worker is the dispatcher's side of a subscription to a queue. The subscriber's
// inbox times the jobs that it chooses, and reports on them.
type worker struct {
	*subscription
	queue   *queue // nil once that is deleted
	present bool   // it counts among the queue's staff

	// A round ends when the queue takes all the worker's jobs back. Within one, sent counts
	// the jobs that it was given, up to limit, and it is waiting for those up to waitLimit.
	round                  uint64
	sent, limit, waitLimit uint64

	jobs               ring.List[job]
	unchosen, jobBytes int
	docket             events.Docket
	presumed           []*job
	// shunned are the jobs that it has given back, and that wait for another worker.
	shunned pile

	joined time.Duration // when it connected or last started a round, on the queue's clock
	// heard is when it last reported, and asked when it was sent a recall since, on the queue's clock.
	heard, asked time.Duration

	// These have yet to be sent.
	dealt        []dealtRun
	dealtCount   int
	news, recall bool

	inQueue, inLine, inShunning ring.Link[worker]
}

type dealtRun struct {
	protocol.Run
	count int
}

// employ makes the new subscription s a worker of q, which it makes if it is nil.
func (d *Dispatcher) employ(s *subscription, q *queue) {
	if q == nil {
		q = d.newQueue(s.spec)
	}
	s.continued = q.collects()
	if s.spec.Queue.Dead {
		q = q.dead
	} else if q.staff == 0 {
		q.define(s.spec)
		q.hadGap = q.hadGap || s.hadGap
	}
	w := &worker{subscription: s, queue: q, joined: q.now()}
	s.worker, s.keep, q.patience = w, true, events.Patience
	q.main.joins++
	q.workers.Push(&w.inQueue, w)
	s.owner.workers++
	w.line()
	if q != q.dead {
		d.suspect(&q.subscription)
	}
}

// dismiss ends a worker that has told of all that it has chosen, or has forfeited its jobs.
func (w *worker) dismiss() {
	w.owner.workers--
	q := w.queue
	if q == nil {
		return
	}
	w.setPresent(false)
	w.inQueue.Remove()
	w.inLine.Remove()
	for j := range w.jobs.All() {
		if j.stage == events.Chosen {
			q.fail(j, protocol.Abandoned)
		} else {
			q.giveBack(j)
		}
	}
	q.lost, q.gaps = q.lost+w.lost-w.told, q.gaps+w.gaps-w.toldGaps
	if !q.main.collects() && q.workers.Front() == nil {
		_ = q.d.deleteQueue(q.spec.Queue.Name) // It exists.
		return
	}
	q.deal()
}

// undoQueue deletes the queue if only this worker, whose Subscribe has failed, has ever used it.
func (w *worker) undoQueue() {
	if q := w.queue; q != nil && q.main.joins == 1 {
		_ = q.d.deleteQueue(q.spec.Queue.Name) // If it is gone, all is well.
	}
}

// dismissWorkers ends the workers of a component, which do not outlast its client.
func (d *Dispatcher) dismissWorkers(c *component) {
	for s := range c.subscriptions.All() {
		if s.worker != nil {
			d.remove(s)
		}
	}
}

// forfeit takes back all the jobs of a worker that is out of reach, or has been, and starts a new round.
func (w *worker) forfeit() {
	w.round++
	w.sent, w.limit, w.waitLimit, w.asked, w.presumed, w.dealt, w.dealtCount = 0, 0, 0, 0, nil, nil, 0
	w.tell()
	q := w.queue
	if q == nil {
		return
	}
	w.joined = q.now()
	jobs := slices.Collect(w.jobs.All())
	if w.line(); len(jobs) > 0 {
		q.rollCall()
	}
	for _, j := range jobs {
		q.reclaim(j, len(jobs) == 1)
	}
	q.deal()
}

// hear applies one part of the worker's report.
func (w *worker) hear(ack *protocol.Ack) {
	q := w.queue
	if q == nil {
		return
	}
	current := ack.Round == w.round
	q.each(ack.Events, func(j *job) {
		switch {
		case ack.Outcome == protocol.Acknowledged:
			q.settle(j)
		case !current && ack.Outcome == protocol.Returned && j.holder == nil && j.blame.Doubts > 0:
			j.blame.Doubts-- // The worker has only lost its connection.
		case !current || j.holder != w:
		case ack.Outcome == protocol.Chosen:
			w.setStage(j, events.Chosen)
		case ack.Outcome == protocol.Returned:
			q.giveBack(j)
		default:
			q.fail(j, ack.Outcome)
		}
	})
	if len(ack.Events) > 0 && ack.Outcome != protocol.Returned {
		q.patience = events.Patience
	}
	if ack.Demand == nil {
		return
	}
	if current {
		w.want(ack.Demand)
	}
	q.deal()
}

func (w *worker) want(demand *events.Demand) {
	w.heard, w.asked = w.queue.now(), 0
	received, room := min(demand.Received, w.sent), min(max(demand.Room, 0), w.spec.PoolSize)
	w.limit, w.waitLimit = received+uint64(room), received+uint64(min(max(demand.Waiting, 0), room))
	w.presumed = slices.DeleteFunc(w.presumed, func(j *job) bool {
		if j.holder == w && j.stage == events.Presumed && demand.Passed && received == w.sent {
			w.setStage(j, events.Unchosen)
		}
		return j.holder != w || j.stage != events.Presumed
	})
	w.line()
}

func (w *worker) room() int {
	if w.jobBytes >= events.PoolBytes || w.limit <= w.sent {
		return 0
	}
	return int(w.limit - w.sent)
}

func (w *worker) waiting() bool { return w.waitLimit > w.sent }

// line puts the worker at the end of the line that it belongs in, if any.
func (w *worker) line() {
	w.inLine.Remove()
	switch w.setPresent(w.connected()); {
	case !w.present || w.room() == 0:
	case w.waiting():
		w.queue.hungry.Push(&w.inLine, w)
	default:
		w.queue.roomy.Push(&w.inLine, w)
	}
}

func (w *worker) setPresent(present bool) {
	switch was := w.present; {
	case present && !was:
		w.queue.staff++
	case was && !present:
		w.queue.staff--
		w.unshun(math.MaxInt64)
	}
	w.present = present
}

// unshun lets any worker have the shunned jobs that are due, and returns the next of the others.
func (w *worker) unshun(now time.Duration) *job {
	for j := w.shunned.takeDue(now); j != nil; j = w.shunned.takeDue(now) {
		w.queue.returned.add(j, 0)
	}
	next := w.shunned.top()
	if next == nil {
		w.inShunning.Remove()
	}
	return next
}

// give has the events of r sent, under that header.
func (w *worker) give(header protocol.Run, r run) {
	if w.jobs.Front() == nil && w.asked == 0 {
		w.heard = w.queue.now()
	}
	header.Topic, header.Publisher, header.Records = r.origin.Topic, r.origin.Publisher, r.records
	w.dealt, w.dealtCount, w.sent = append(w.dealt, dealtRun{header, r.count}), w.dealtCount+r.count, w.sent+uint64(r.count)
}

func (w *worker) giveAgain(j *job) {
	try, redelivered := w.queue.spec.Queue.Label(j.blame)
	w.give(protocol.Run{First: j.id, Try: try, Redelivered: redelivered || j.doubtful}, run{j.origin, j.record, 1})
	if w.hold(j); w.queue.care(j) != events.Clear {
		w.setStage(j, events.Presumed)
		w.presumed = append(w.presumed, j)
	}
}

func (w *worker) hold(j *job) {
	j.holder, j.stage = w, events.Unchosen
	w.jobs.Push(&j.inHolder, j)
	w.count(j, 1)
}

func (w *worker) setStage(j *job, stage events.Stage) {
	w.count(j, -1)
	j.stage = stage
	w.count(j, 1)
}

func (w *worker) release(j *job) {
	w.count(j, -1)
	j.holder = nil
	j.inHolder.Remove()
}

// count adds a job to the counts of those held, n times.
func (w *worker) count(j *job, n int) {
	q := w.queue
	if w.jobBytes, q.held = w.jobBytes+n*len(j.record), q.held+n; j.stage != events.Chosen {
		w.unchosen, q.unchosen = w.unchosen+n, q.unchosen+n
	}
	if j.stage != events.Unchosen {
		w.docket[q.care(j)] += n
	}
}

// ask sends a recall, unless the last one is unanswered.
func (w *worker) ask(now time.Duration) {
	if w.asked == 0 {
		w.asked, w.recall = now, true
		w.tell()
	}
}

// tell has a parcel sent, even if it has no events.
func (w *worker) tell() {
	w.news = true
	w.notify()
}

// take returns the next events to send, and how many they are.
func (w *worker) take() (protocol.Run, int) {
	r := w.dealt[0]
	w.dealt[0] = dealtRun{}
	w.dealt, w.dealtCount = dropFirst(w.dealt, 1), w.dealtCount-r.count
	return r.Run, r.count
}

// label adds the worker's news to a parcel.
func (w *worker) label(p *protocol.Parcel) {
	p.Round, p.Recall, p.Deleted = w.round, w.recall, w.queue == nil
	w.news, w.recall = false, false
}
