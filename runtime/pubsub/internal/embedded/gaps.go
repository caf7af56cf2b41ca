package embedded

// A gap is a loss of unknown size. A subscription that has been forgotten between its
// component's clients looks like a first one, so gaps rest on the evidence in this file.

// evidence is a dispatcher's reasons to think that a new subscription is not a first one.
type evidence struct {
	// restarted is true once a client's node has told of an earlier dispatcher.
	restarted bool
	// discarded has those that ended with no client to tell, and overflowed is true if it lacks some.
	discarded  map[subscriptionName]bool
	overflowed bool
}

type subscriptionName struct{ component, name string }

func (s *subscription) fullName() subscriptionName {
	return subscriptionName{s.owner.name, s.spec.Name}
}

// noteDiscard precedes the removal of s by anything but its subscriber's wish.
func (d *Dispatcher) noteDiscard(s *subscription) {
	switch {
	case !d.durable(s.owner):
	case len(d.discarded) < d.Limits.Subscriptions:
		d.discarded[s.fullName()] = true
	default:
		d.overflowed = true
	}
}

// noteRestart also reaches the subscriptions that were back sooner than the witness.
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
	if d.durable(s.owner) && !s.hadGap && (d.restarted || d.overflowed || d.discarded[s.fullName()]) {
		s.gaps, s.hadGap = s.gaps+1, true
		s.notify()
	}
	delete(d.discarded, s.fullName())
}
