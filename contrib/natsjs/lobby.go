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
	// longestReview bounds the growing pause between looks for a waiting worker.
	longestReview = 8 * events.Patience
)

// A lobby holds a worker's claims that are not in its pool.
type lobby struct {
	// ready ones wait for room. suspects were with a worker that vanished, and may have killed
	// it. shunned ones are for another worker.
	ready, suspects, shunned []*claim
	// trials are the suspects in the pool that the subscriber has not passed over, and docket counts them.
	trials []*claim
	docket events.Docket
	// reviewed is when to look next for a waiting worker, and pause how long that is after the last look.
	reviewed time.Time
	pause    time.Duration
}

func (l *lobby) len() int { return len(l.ready) + len(l.suspects) + len(l.shunned) }

func (l *lobby) add(cs *claims, c *claim, shunned bool) {
	switch {
	case shunned:
		l.shunned = append(l.shunned, c)
		l.stir()
	case cs.care(c) != events.Clear:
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
func (l *lobby) prune(cs *claims, passed bool) {
	l.docket = events.Docket{}
	l.trials = slices.DeleteFunc(l.trials, func(c *claim) bool {
		switch {
		case c.gone, c.leaving:
		case passed && !c.chosen:
			cs.charge(c, events.Unchosen, false)
		default:
			l.docket[cs.care(c)]++
			return false
		}
		return true
	})
}

// pick takes the events that may enter the pool now, and lowers the demand to what may be taken ahead.
func (l *lobby) pick(cs *claims, demand *events.Demand) (batch []events.Event) {
	for ; len(l.suspects) > 0 && len(batch) < demand.Room; l.suspects = l.suspects[1:] {
		if c := l.suspects[0]; !c.gone {
			if !l.docket.Admits(cs.care(c), len(batch) < demand.Waiting) {
				break
			}
			l.docket[cs.care(c)]++
			l.trials, batch = append(l.trials, c), append(batch, c.event)
		}
	}
	// Nothing is taken ahead of a suspect, or it might never find the subscriber waiting.
	if len(l.suspects) > 0 || !l.docket.Admits(events.Clear, false) {
		demand.Room = demand.Waiting
	}
	for ; len(l.ready) > 0 && len(batch) < demand.Room; l.ready = l.ready[1:] {
		if c := l.ready[0]; !c.gone {
			batch = append(batch, c.event)
		}
	}
	return batch
}

// admit moves events into the pool, and takes them off the demand.
func (l *lobby) admit(ctx context.Context, cs *claims, inbox *events.Inbox, demand *events.Demand) error {
	hadTrials := len(l.trials) > 0
	l.prune(cs, demand.Passed)
	before := *l
	batch := l.pick(cs, demand)
	if len(batch) > 0 {
		alone := len(batch) == 1 && len(before.trials) == 0 && inbox.Len() == 0
		for _, c := range l.trials {
			cs.charge(c, max(c.stake.stage, events.Presumed), alone)
		}
	}
	// Stakes and the outcomes of trials must reach the server before the next event can kill the worker.
	if hadTrials || len(l.trials) > 0 {
		if err := cs.settle(ctx); err != nil {
			for _, c := range l.trials[len(before.trials):] {
				c.stake, cs.changed = stake{}, append(cs.changed, c)
			}
			*l = before
			return err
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
	awaitsTrial := len(l.suspects) > 0 && l.docket.Admits(cs.care(l.suspects[0]), true)
	if awaitsTrial || l.len() >= lobbySize || cs.bytes >= events.PoolBytes {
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
	return l.reviewed
}
