package embedded

// A gap is a loss of unknown size. If the dispatcher has forgotten a subscription while its
// component had no client, the next Subscribe looks like a first one. This file holds the
// evidence by which the dispatcher still reports a gap.

// evidence is a dispatcher's reasons to think that a new subscription is not a first one.
type evidence struct {
	// restarted is true once a client's node has told of an earlier dispatcher.
	restarted bool
	// discarded has the subscriptions that ended with no client to tell. overflowed is true
	// if there were too many to list.
	discarded  map[subscriptionName]bool
	overflowed bool
}

type subscriptionName struct{ component, name string }

func (s *subscription) fullName() subscriptionName {
	return subscriptionName{s.owner.name, s.spec.Name}
}

// noteDiscard remembers s, which is about to be removed although its subscriber has not asked for that.
func (d *Dispatcher) noteDiscard(s *subscription) {
	switch {
	case !d.durable(s.owner), s.worker != nil:
	case len(d.discarded) < d.Limits.Subscriptions:
		d.discarded[s.fullName()] = true
	default:
		d.overflowed = true
	}
}

// noteRestart gives a gap to the subscriptions that were made before the dispatcher learnt of its restart.
func (d *Dispatcher) noteRestart() {
	if !d.restarted {
		d.restarted = true
		for s := range d.subscriptions.All() {
			d.suspect(s)
		}
	}
}

// suspect gives s a gap if there is evidence of one, and it has had none.
func (d *Dispatcher) suspect(s *subscription) {
	evident := d.restarted && s.workQueue != nil
	if s.spec.Queue == nil {
		evident = d.durable(s.owner) && (d.restarted || d.overflowed || d.discarded[s.fullName()])
		delete(d.discarded, s.fullName())
	}
	if evident && !s.hadGap {
		s.gaps, s.hadGap = s.gaps+1, true
		s.notify()
	}
}
