package events

// A Source is an inbox as a case of Select. It implements sched.Source.
type Source struct {
	Inbox *Inbox
	// Then gets what [Inbox.Choose] would return.
	Then func(Event, Ticket, Loss, error)
}

// Ready reports whether Choose would return at once.
func (s Source) Ready() bool {
	in := s.Inbox
	in.mu.Lock()
	ready := in.loss != Loss{} || in.pool.anyWaiting() || in.end != nil
	in.unlockAndTellIf(!ready && in.worker != nil && in.worker.miss())
	return ready
}

// Try chooses, if that needs no wait.
func (s Source) Try() (done bool, _ error) {
	var e Event
	in := s.Inbox
	in.mu.Lock()
	t, loss, err := in.next(&e)
	in.unlockAndTellIf(in.isNews(t, loss))
	if done = t != (Ticket{}) || loss != (Loss{}) || err != nil; done {
		s.Then(e, t, loss, err)
	}
	return done, nil
}

// Notify has wake called at the inbox's next change. Until stop, a worker counts as waiting.
func (s Source) Notify(wake func()) (stop func()) {
	in := s.Inbox
	stopWaking := in.changed.Notify(&in.mu, wake)
	w := in.worker
	if w == nil {
		return stopWaking
	}
	in.mu.Lock()
	w.waiters++
	in.unlockAndTellIf(w.waiters > 1) // Ready has told of the first.
	return func() {
		stopWaking()
		in.mu.Lock()
		defer in.mu.Unlock()
		w.waiters--
	}
}
