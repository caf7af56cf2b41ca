package actor

// SweepSize is how many places a node keeps before it asks about them.
const SweepSize = sweepSize

// Footprint counts the entries that a system keeps for actors.
type Footprint struct{ Places, Names, Watchers, Signals, Senders int }

// Children counts what a supervisor, which must be at rest, keeps for its children.
func (s *System) Children(supervisor ID) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.cells.get(supervisor.key())
	b := c.supervision.children
	return max(b.order.Len(), len(b.byID), len(b.byName), len(c.watching), len(c.watchers), len(c.vacancies))
}

func (s *System) Footprint() Footprint {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := Footprint{Places: len(s.places.byActor), Names: len(s.names.holders)}
	for _, c := range s.cells.byKey {
		f.Watchers += len(c.watchers)
	}
	for _, o := range s.outboxes.byActor {
		f.Signals, f.Senders = f.Signals+len(o.signals), f.Senders+len(o.senders)
	}
	return f
}
