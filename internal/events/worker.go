package events

import (
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A worker takes ahead what it gets through in the time horizon and twice its lag, up to maxAhead events.
const (
	horizon  = 50 * time.Millisecond
	maxLag   = time.Second
	maxAhead = 1 << 13
)

// A Report is what a queue's worker has done since its last one. An event's ID can
// be in Acked without having been in Chosen, and even after it was in Failed or Abandoned.
type Report struct {
	// Chosen events are being worked on, and stay in the pool. All the others have left it.
	Chosen []Span
	Acked  []Span
	// Refused events have used up a try, and rest for [Queue.Pause].
	Refused []Span
	// Failed events have used up a try, because their time is over.
	Failed []Span
	// Abandoned events have used up a try, because the inbox has ended or been reset.
	Abandoned []Span
	// Returned events were never chosen.
	Returned []Span
	Demand   Demand
	// Told and ToldGaps are as from [Inbox.TakeAcks].
	Told, ToldGaps uint64
}

// A Demand is how many events a worker wants. It replaces the one before.
type Demand struct {
	// Received counts the events that were Put since the last [Inbox.Reset].
	Received uint64
	// Room is how many more to Put. Waiting is how many of those are being waited for.
	Room, Waiting int
	// Passed is true if the worker is waiting, and has passed over all the unchosen events that it has.
	Passed bool
}

// A worker is the part of an inbox that only a queue's subscription has. It times
// the chosen events, and works out the demand. The inbox's lock guards it.
type worker struct {
	report Report
	serial uint32 // of the latest ticket

	// A chosen event is in fresh until the next report, and from then on in running, by
	// deadline. So one that is soon acknowledged costs no look at the clock.
	fresh     []Ticket
	running   []run
	host      sched.Host
	stopTimer func() bool // nil unless the timer is set
	// late has the chosen events that were taken away, and can still be acknowledged.
	late map[Ticket]bool

	received uint64
	waiters  int
	missed   bool // the last attempt to choose found nothing
	unseen   int  // events that have come since, and are not chosen
	picky    bool // it needs a full pool to choose from
	resting  bool // it has given events back, and not tried to choose since
	stirred  bool // it has chosen since the last recall
	ahead    int
	// taken counts the events chosen since it last found none, from the time busy on.
	taken int
	busy  time.Time
	// lag is the longest that news has lately waited for a report, from the time noted on. A back end
	// takes one when the last is answered, so a demand can wait that long, and takes as long to be met.
	lag   time.Duration
	noted time.Time
}

type run struct {
	Ticket
	deadline time.Time
}

func appendID(spans []Span, id uint64) []Span {
	if n := len(spans); n > 0 && spans[n-1].Last+1 == id {
		spans[n-1].Last = id
		return spans
	}
	return append(spans, Span{id, id})
}

// chose notes the choice of an event, and makes its ticket unlike any earlier one for it.
func (w *worker) chose(t *Ticket) {
	w.serial++
	t.serial = w.serial
	w.fresh = append(w.fresh, *t)
	if w.taken++; w.taken == 1 {
		w.busy = time.Now()
	}
	w.missed, w.resting, w.stirred, w.unseen = false, false, true, max(w.unseen-1, 0)
}

// miss notes that there was nothing to choose, and reports whether that is news.
func (w *worker) miss() bool {
	if w.taken > 0 {
		pace := max(time.Since(w.busy)/time.Duration(w.taken), 1)
		w.ahead, w.taken = min(max(w.ahead, 2*w.taken), int((horizon+2*w.lag)/pace), maxAhead), 0
		w.lag -= w.lag / 8
	}
	news := !w.missed || w.unseen > 0
	w.missed, w.resting, w.unseen = true, false, 0
	return news
}

func (w *worker) demand(p *pool, size int) Demand {
	d := Demand{Received: w.received, Room: max(size-p.count, 0)}
	if d.Waiting = w.waiters; w.missed {
		d.Waiting = max(d.Waiting, 1)
	}
	d.Waiting = min(max(d.Waiting-w.unseen, 0), d.Room)
	d.Passed = d.Waiting > 0 && w.unseen == 0
	switch {
	case w.resting:
		d.Room = d.Waiting
	case !w.picky:
		d.Room = min(d.Room, d.Waiting+max(max(w.ahead, 1)-p.waiting, 0))
	}
	return d
}

// TakeReport is TakeAcks for a queue's worker. A back end calls it once at the start, for
// the first demand, then after each call of onAck, and after End for the events given up.
func (in *Inbox) TakeReport() Report {
	in.mu.Lock()
	defer in.mu.Unlock()
	w := in.worker
	now := time.Now()
	if in.due {
		w.lag = min(max(w.lag, now.Sub(w.noted)), maxLag)
	}
	in.timeChosen(now)
	r := w.report
	r.Acked, r.Told, r.ToldGaps = in.takeAcks()
	if r.Demand.Received = w.received; in.end == nil {
		r.Demand = w.demand(&in.pool, in.spec.PoolSize)
	}
	w.report = Report{}
	return r
}

// timeChosen starts the time of the newly chosen events, and fails those whose time is over.
func (in *Inbox) timeChosen(now time.Time) {
	w, p, limit := in.worker, &in.pool, in.spec.Queue.AckTime
	for _, t := range w.fresh {
		if p.holds(t) {
			if w.report.Chosen = appendID(w.report.Chosen, t.id); limit > 0 {
				w.running = append(w.running, run{t, now.Add(limit)})
			}
		}
	}
	w.fresh = w.fresh[:0]
	if len(w.running) > 2*p.count {
		w.running = slices.DeleteFunc(w.running, func(r run) bool { return !p.holds(r.Ticket) })
	}
	for ; len(w.running) > 0 && !now.Before(w.running[0].deadline); w.running = w.running[1:] {
		if t := w.running[0].Ticket; p.holds(t) {
			in.takeAway(t, &w.report.Failed)
		}
	}
	if len(w.running) > 0 && w.stopTimer == nil {
		w.stopTimer = w.host.AfterFunc(w.running[0].deadline.Sub(now), func() {
			in.mu.Lock()
			w.stopTimer = nil
			in.unlockAndTell()
		})
	}
}

func (in *Inbox) takeAway(t Ticket, report *[]Span) {
	w := in.worker
	if len(w.late) >= max(in.spec.PoolSize, maxAhead) {
		clear(w.late) // A worker that never acknowledges must not use ever more memory.
	}
	w.late[t], *report = true, appendID(*report, t.id)
	in.pool.remove(t.slot)
}

// giveBack returns that many of the unchosen events: those that the pool has had longest,
// or if it is by priority, those of the lowest.
func (in *Inbox) giveBack(count int) {
	w, p := in.worker, &in.pool
	for range count {
		s := p.levels.lowest().oldest
		w.report.Returned = appendID(w.report.Returned, p.entries[s].ID)
		p.remove(s)
	}
	w.unseen = min(w.unseen, p.waiting)
}

// giveUp empties a worker's pool.
func (in *Inbox) giveUp() {
	w, p := in.worker, &in.pool
	in.giveBack(p.waiting)
	for s := Slot(1); p.count > 0; s++ {
		if p.entries[s].ID != 0 {
			in.takeAway(p.ticket(s), &w.report.Abandoned)
		}
	}
	sched.StopAll(w.stopTimer)
	w.fresh, w.running, w.stopTimer = nil, nil, nil
}

// Recall has a worker give back unchosen events, for others who have none: half of them, or
// all if it is neither waiting nor has chosen since the last Recall. Unless it is waiting,
// it then wants no more until it next tries to choose. Recall always leads to a report.
func (in *Inbox) Recall() {
	in.mu.Lock()
	w, p := in.worker, &in.pool
	count := (p.waiting + 1) / 2
	if count > 0 && w.waiters == 0 {
		if !w.stirred {
			count = p.waiting
		}
		w.resting, w.missed, w.ahead = true, false, min(w.ahead, p.waiting-count)
	}
	w.stirred = false
	in.giveBack(count)
	in.unlockAndTell()
}

// Reset empties the pool of a worker whose events the queue has taken back, as after a lost
// connection. The next report lists them, and the chosen ones can still be acknowledged.
// With forget, their IDs may mean other events from now on, so none of that happens.
// Reset does not call onAck, but a report must follow.
func (in *Inbox) Reset(forget bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	w := in.worker
	in.giveUp()
	if w.received = 0; forget {
		clear(w.late)
		w.report, in.acks = Report{}, nil
	}
}

// Refuse gives a chosen event back to its queue, unless it has left the pool.
func (in *Inbox) Refuse(t Ticket) error {
	w := in.worker
	if w == nil {
		return ErrNoQueue
	}
	in.mu.Lock()
	if !in.pool.holds(t) {
		delete(w.late, t)
		in.mu.Unlock()
		return nil
	}
	in.pool.remove(t.slot)
	w.report.Refused = appendID(w.report.Refused, t.id)
	in.unlockAndTell()
	return nil
}

// ErrNoQueue is the error of refusing an event that no queue has given out.
var ErrNoQueue error = status.Errorf(status.FailedPrecondition, "only an event of a pubsub.Queue can be refused")
