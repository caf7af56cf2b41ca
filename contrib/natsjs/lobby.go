package natsjs

import (
	"context"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
)

const (
	// lobbySize is how many events may wait outside the pool before the worker takes no more.
	lobbySize = 4096
	// shunBatch is how many of its own failures a worker passes on at a time. Each may come straight back.
	shunBatch = 256
	// trialTime is how long a waiting subscriber gets to choose a suspect, before it is taken to have passed it over.
	trialTime = events.Patience / 5
	// longestReview bounds the growing pause between looks for a waiting worker.
	longestReview = 8 * events.Patience
)

// A lobby holds a worker's claims that are not in its pool.
type lobby struct {
	// ready ones wait for room. suspects were with a worker that vanished, and may have killed
	// it. shunned ones have failed here, and are for another worker.
	ready, suspects, shunned []*claim
	// trials are the suspects in the pool whose tries are counted. The last has entered at the time tried.
	trials []*claim
	tried  time.Time
	// reviewed is when to look next for a waiting worker, and pause how long that is after the last look.
	reviewed time.Time
	pause    time.Duration
}

func (l *lobby) len() int { return len(l.ready) + len(l.suspects) + len(l.shunned) }

func (l *lobby) add(c *claim, shunned bool) {
	switch {
	case shunned:
		l.shunned = append(l.shunned, c)
		l.stir()
	case c.history.Suspect:
		l.suspects = append(l.suspects, c)
	default:
		l.ready = append(l.ready, c)
	}
}

// empty gives all back.
func (l *lobby) empty(cs *claims) {
	for _, c := range slices.Concat(l.ready, l.suspects, l.shunned) {
		cs.giveBack(c, 0)
	}
	l.ready, l.suspects, l.shunned = nil, nil, nil
}

// prune forgets the trials that are over, and those that the subscriber has passed over.
func (l *lobby) prune(cs *claims) {
	l.trials = slices.DeleteFunc(l.trials, func(c *claim) bool {
		if !c.chosen && time.Since(l.tried) >= trialTime {
			cs.charge(c, false)
		}
		return c.gone || !c.charged
	})
}

// awaitsTrial reports whether a suspect needs only a waiting subscriber, for which the pool has to
// run empty. One that is on its last try must not share the blame with another.
func (l *lobby) awaitsTrial(cs *claims) bool {
	return len(l.suspects) > 0 && (len(l.trials) == 0 || !cs.lastTry(l.trials[0]) && !cs.lastTry(l.suspects[0]))
}

// admit moves events into the pool, and takes them off the demand. A suspect goes to a
// subscriber that is waiting, and its try is stored first, so that the next crash counts.
func (l *lobby) admit(ctx context.Context, cs *claims, inbox *events.Inbox, demand *events.Demand) error {
	var batch []events.Event
	hadTrials := len(l.trials) > 0
	l.prune(cs)
	suspects, trials := l.suspects, l.trials
	for ; len(batch) < demand.Waiting && l.awaitsTrial(cs); l.suspects = l.suspects[1:] {
		if c := l.suspects[0]; !c.gone {
			cs.charge(c, true)
			l.trials, batch = append(l.trials, c), append(batch, c.event)
		}
	}
	// The outcome of a trial must reach the server before the next event can kill the worker.
	if len(batch) > 0 || hadTrials {
		if err := cs.settle(ctx); err != nil {
			for _, c := range l.trials[len(trials):] {
				cs.charge(c, false)
			}
			l.suspects, l.trials = suspects, trials
			return err
		}
	}
	if len(batch) > 0 {
		l.tried = time.Now()
	}
	if len(l.trials) > 0 && cs.lastTry(l.trials[0]) {
		demand.Room = demand.Waiting // For the same reason, nothing is taken ahead of a last try.
	}
	for ; len(l.ready) > 0 && len(batch) < demand.Room && !l.awaitsTrial(cs); l.ready = l.ready[1:] {
		if c := l.ready[0]; !c.gone {
			batch = append(batch, c.event)
		}
	}
	if len(batch) > 0 {
		inbox.Put(batch...)
		demand.Room, demand.Waiting = demand.Room-len(batch), max(demand.Waiting-len(batch), 0)
	}
	return nil
}

// wanted returns the part of the demand that the server has to meet.
func (l *lobby) wanted(demand events.Demand, cs *claims) events.Demand {
	if l.awaitsTrial(cs) || l.len() >= lobbySize || cs.bytes >= events.PoolBytes {
		return events.Demand{}
	}
	return demand
}

// stir has the next review come soon.
func (l *lobby) stir() {
	if l.pause > events.Patience {
		l.reviewed = time.Time{}
	}
	l.pause = 0
}

// review reports whether it is time to look for a waiting worker, and then passes shunned events on.
func (l *lobby) review(cs *claims, unchosen bool) bool {
	if !unchosen {
		l.reviewed, l.pause = time.Time{}, 0
	}
	if !isDue(l.reviewed) {
		return false
	}
	n := min(len(l.shunned), shunBatch)
	for _, c := range l.shunned[:n] {
		cs.giveBack(c, 0)
	}
	l.reviewed, l.shunned = time.Time{}, l.shunned[n:]
	return true
}

// due plans the next review, and returns when there is next something to do, or zero.
func (l *lobby) due(unchosen bool) time.Time {
	if unchosen && l.reviewed.IsZero() {
		l.pause = min(max(2*l.pause, events.Patience), longestReview)
		l.reviewed = time.Now().Add(l.pause)
	}
	if slices.ContainsFunc(l.trials, func(c *claim) bool { return !c.chosen }) {
		return l.tried.Add(trialTime)
	}
	return l.reviewed
}
