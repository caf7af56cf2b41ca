package sim

// A suspension is why a process stands still, and the tasks that it has missed
// meanwhile. It is guarded by the agenda.
type suspension struct {
	pauses    int
	diskWaits []*diskWait
	boot      *thread // set by that thread, before the process has another
	deferred  []*task
}

// mayRun reports whether t can run now. If its process is suspended, t is put
// aside until the suspension changes.
func (t *task) mayRun() bool {
	if !t.pending || t.proc.dead.Load() {
		return false
	}
	s := &t.proc.suspension
	if s.pauses > 0 || len(s.diskWaits) > 0 && s.diskHoldsUp(t) {
		s.deferred = append(s.deferred, t)
		return false
	}
	return true
}

// requeue gives the tasks that were put aside another chance.
func (a *agenda) requeue(s *suspension) {
	for _, t := range s.deferred {
		a.enqueue(t)
	}
	s.deferred = nil
	a.wake()
}

// addPauses counts the pauses of p, which may overlap.
func (a *agenda) addPauses(p *process, n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p.suspension.pauses += n
	a.requeue(&p.suspension)
}

func (a *agenda) paused(p *process) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return p.suspension.pauses > 0
}

// resumeSyncs is called when a stall of the disk of p has ended.
func (a *agenda) resumeSyncs(p *process) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requeue(&p.suspension)
}
