package embedded

import (
	"cmp"
	"math"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/ring"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
)

const (
	// maxPatience bounds the time between recalls, which grows while they lead to no choice.
	maxPatience = time.Second
	// minLease gives a busy connection the time to answer a recall.
	minLease = 2 * time.Second
)

// A watch is what a queue has to do later. Its times are on the queue's clock, and zero for never.
type watch struct {
	alarm                     alarm
	wakeAt, recallAt, checkAt time.Duration
	patience                  time.Duration
	// These are the dead letters that have yet to be logged.
	buried      int
	firstBuried uint64
}

func (q *queue) now() time.Duration { return time.Since(q.born) + 1 }

func (q *queue) ackTime() time.Duration {
	const longest = math.MaxInt64 / 2 // so that adding it to the time cannot overflow
	return min(cmp.Or(q.spec.Queue.AckTime, events.DefaultAckTime), longest)
}

// lease is how long a worker that holds jobs may be silent.
func (q *queue) lease() time.Duration { return max(q.ackTime(), minLease) }

// deal hands out what it can. It follows every change to a queue.
func (q *queue) deal() {
	if q.buried > 0 {
		q.spec.Queue.LogDead(q.d.log, q.buried, q.firstBuried)
		q.buried = 0
		q.dead.shed(q.d.backlogLimits(&q.subscription))
		q.dead.deal()
	}
	q.passOnLoss()
	for q.dealRound(&q.hungry) || q.dealRound(&q.roomy) {
	}
	if q.recallAt == 0 && q.unchosen > 0 && q.staff > 1 && q.hungry.Front() != nil {
		q.recallAt = q.now() + q.patience
		q.wakeBy(q.recallAt)
	}
	if q.checkAt == 0 && q.held > 0 {
		q.checkAt = q.now() + q.lease()/4
		q.wakeBy(q.checkAt)
	}
}

// passOnLoss has one worker report what the queue has lost.
func (q *queue) passOnLoss() {
	if q.lost+q.gaps == 0 {
		return
	}
	w := q.hungry.Front()
	for other := range q.workers.All() {
		if w != nil {
			break
		}
		if other.connected() {
			w = other
		}
	}
	if w != nil {
		w.lost, w.gaps, w.otherType = w.lost+q.lost, w.gaps+q.gaps, cmp.Or(q.otherType, w.otherType)
		q.lost, q.gaps, q.otherType = 0, 0, ""
		w.notify()
	}
}

// dealRound gives these workers equal shares, in turn. It reports whether any got something.
func (q *queue) dealRound(workers *ring.List[worker]) (dealt bool) {
	share := max((q.queued+q.jobs.count-q.held)/max(q.staff, 1), 1)
	for w := range workers.All() {
		if q.queued == 0 && cmp.Or(q.uprooted.top(), q.suspects.top(), q.returned.top()) == nil && q.shunning.Front() == nil {
			break
		}
		before := w.sent
		for w.sent-before < uint64(share) && q.dealTo(w, share-int(w.sent-before)) {
		}
		if w.sent > before {
			dealt = true
			w.line()
			w.notify()
		}
	}
	return dealt
}

// dealTo gives w a job that has come back, or else at most that many new ones. It reports whether it could.
func (q *queue) dealTo(w *worker, most int) bool {
	if w.room() <= 0 || !w.connected() {
		return false
	}
	first := &q.suspects
	if j := q.uprooted.top(); j != nil && j.departures.Newcomer(w.joined) {
		first = &q.uprooted
	}
	suspect := first.top()
	if suspect != nil && w.docket.Admits(q.care(suspect), w.waiting()) {
		w.giveAgain(first.take())
		return true
	}
	// Nobody takes other jobs ahead of a suspect, or it might never find a worker waiting.
	if suspect != nil && !w.waiting() || !w.docket.Admits(events.Clear, w.waiting()) {
		return false
	}
	if j := q.takeReturned(w); j != nil {
		w.giveAgain(j)
		return true
	}
	if q.queued == 0 {
		return false
	}
	r, id := q.pop(min(most, w.room()))
	w.give(protocol.Run{First: id, Try: 1}, r)
	q.credit.earn(r.count, publisherCredit)
	jobs, rest := make([]job, r.count), r.records
	var e events.Event
	for i := range jobs {
		j, n := &jobs[i], readRecord(rest, &e)
		j.heldEvent, rest = heldEvent{id: id + uint64(i), origin: r.origin, record: rest[:n]}, rest[n:]
		q.jobs.put(j)
		w.hold(j)
	}
	q.account(r.origin, r.count, len(r.records))
	return true
}

// rollCall has the waiting workers report before they get more. Workers often vanish together and
// are noticed one by one, so a job could otherwise use up its tries on those that are gone.
func (q *queue) rollCall() {
	for w := range q.hungry.All() {
		w.limit, w.waitLimit = w.sent, w.sent
		w.line()
		w.ask(q.now())
	}
}

// takeReturned returns a job that has come back, and that w may have.
func (q *queue) takeReturned(w *worker) *job {
	if j := q.returned.take(); j != nil {
		return j
	}
	for other := range q.shunning.All() {
		if other.shunned.top() == nil {
			other.inShunning.Remove()
		} else if other != w || q.staff == 1 {
			return other.shunned.take()
		}
	}
	return nil
}

func (q *queue) wakeBy(at time.Duration) {
	if at != 0 && (q.wakeAt == 0 || at < q.wakeAt) {
		q.wakeAt = at
		q.alarm.set(q.d.loop, at-q.now(), q.wake)
	}
}

// wake does what is due.
func (q *queue) wake() {
	now := q.now()
	q.wakeAt = now // Nothing sets the alarm until the end.
	for _, p := range []*pile{&q.resting, &q.uprooted} {
		for j := p.takeDue(now); j != nil; j = p.takeDue(now) {
			q.putBack(j, j.failedBy, now+q.ackTime())
		}
	}
	if q.recallAt != 0 && q.recallAt <= now {
		q.recall(now)
	}
	if q.checkAt != 0 && q.checkAt <= now {
		q.checkSilence(now)
	}
	next := time.Duration(math.MaxInt64)
	for _, j := range []*job{q.resting.top(), q.uprooted.top()} {
		if j != nil {
			next = min(next, j.due)
		}
	}
	for w := range q.shunning.All() {
		if j := w.unshun(now); j != nil {
			next = min(next, j.due)
		}
	}
	q.deal()
	q.wakeAt = 0
	if next = min(next, cmp.Or(q.recallAt, next), cmp.Or(q.checkAt, next)); next < math.MaxInt64 {
		q.wakeBy(next)
	}
}

// recall asks for unchosen jobs back, if another worker has nothing to do.
func (q *queue) recall(now time.Duration) {
	q.recallAt, q.patience = 0, min(2*q.patience, maxPatience)
	for w := range q.workers.All() {
		for other := range q.hungry.All() {
			if other != w {
				if w.unchosen > 0 {
					w.ask(now)
				}
				break
			}
		}
	}
}

// checkSilence takes the jobs of workers that stand still, and so cannot time them.
func (q *queue) checkSilence(now time.Duration) {
	q.checkAt = 0
	for w := range q.workers.All() {
		switch half := q.lease() / 2; {
		case w.jobs.Front() == nil || now-w.heard < half:
		case w.asked == 0:
			w.ask(now)
		case now-w.asked >= half && now-w.heard >= q.lease():
			w.forfeit()
		}
	}
}

// stalled reports whether no worker's reports can come, because all are being held back as publishers.
func (q *queue) stalled() bool {
	for w := range q.workers.All() {
		if w.present && !w.owner.paced {
			return false
		}
	}
	return true
}
