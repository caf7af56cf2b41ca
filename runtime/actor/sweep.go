package actor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

const (
	// sweepSize is the fewest places that are worth a sweep, and the most that one call asks about.
	sweepSize   = 1 << 10
	sweepPeriod = time.Minute
	// stalePlaces is how many stale places of one kind make a generation.
	stalePlaces = 1 << 14
)

// A sweeper forgets the places of actors that have ended elsewhere. Only the nodes
// that send to an actor's node are told of its end, so the others have to ask. They do
// whenever their places have doubled, and once in a period. It is guarded by the system's lock.
type sweeper struct {
	sys     *System
	running bool
	limit   int // the number of places at which the next sweep is due
	due     sched.Signal
	// Stale places are kept for a while: those of failed actors so that a late watcher
	// can fetch the reason, and those at lost nodes in case they were only cut off.
	failed, lost generations
}

// generations are the two latest batches of stale places.
type generations struct {
	young, old []sweptPlace
	number     uint32 // of young
}

// A sweptPlace names an actor's place as it was when a sweep began.
type sweptPlace struct {
	actor key
	stamp uint64
}

// current returns the actor's entry, and whether the actor is still at that place.
func (e sweptPlace) current(s *System) (placeEntry, bool) {
	p, ok := s.places.get(e.actor)
	return p, ok && p.Stamp == e.stamp
}

// staleness is what a sweep has found wrong with a place.
type staleness uint8

const (
	fresh staleness = iota
	actorFailed
	nodeLost
)

// notePlace starts a sweep if the place that was just added makes one due.
func (w *sweeper) notePlace() {
	switch {
	case w.sys.places.count() < max(w.limit, sweepSize):
	case w.running:
		w.due.Raise()
	default:
		w.running = true
		w.sys.background(w.run)
	}
}

func (w *sweeper) run(ctx context.Context) {
	loop.SetName("actor sweeper")
	ctx, cancel := w.sys.node.UntilDraining(ctx)
	defer cancel()
	for ctx.Err() == nil && w.sweep(ctx) {
		period, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), sweepPeriod)
		for w.due.Wait(period, "actors to move") == nil && !w.isDue() {
			// The signal was raised during the sweep.
		}
		cancel()
	}
}

func (w *sweeper) isDue() bool {
	w.sys.mu.Lock()
	defer w.sys.mu.Unlock()
	return w.sys.places.count() >= w.limit
}

// sweep reports whether enough places are left for another.
func (w *sweeper) sweep(ctx context.Context) bool {
	s, scope := w.sys, loop.NewScope(ctx)
	var failed, lost []sweptPlace
	for _, visit := range w.plan() {
		scope.Go(func(ctx context.Context) error {
			visit.run(ctx)
			failed, lost = append(failed, visit.failed...), append(lost, visit.lost...)
			return nil
		})
	}
	_ = scope.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	w.retire(&w.failed, actorFailed, failed)
	w.retire(&w.lost, nodeLost, lost)
	// Stale places add little to the limit. Otherwise each sweep would allow a larger batch, and so keep more of them.
	current := 0
	for _, p := range s.places.all() {
		if p.stale == fresh {
			current++
		}
	}
	w.limit = s.places.count() + max(sweepSize, current, s.places.count()/8)
	if w.running = s.places.count() >= sweepSize; !w.running {
		w.limit = 0
	}
	return w.running
}

// plan returns a visit for each node that has actors to ask about, sorted so that simulations repeat.
func (w *sweeper) plan() []*visit {
	s, connected, byNode := w.sys, map[uint64]bool{}, map[uint64]*visit{}
	for _, peer := range s.connected() {
		connected[peer.Member().Incarnation] = true
	}
	s.mu.Lock()
	for k, p := range s.places.all() {
		node := p.Node.Incarnation
		if node == s.incarnation || p.ended || p.stale == actorFailed || p.stale == nodeLost && !connected[node] {
			continue
		}
		if byNode[node] == nil {
			byNode[node] = &visit{route: route{sys: s, node: p.Node}}
		}
		byNode[node].entries = append(byNode[node].entries, sweptPlace{k, p.Stamp})
	}
	s.mu.Unlock()
	return slices.SortedFunc(maps.Values(byNode), func(a, b *visit) int { return cmp.Compare(a.node.Incarnation, b.node.Incarnation) })
}

// retire marks a batch of places as stale. They are forgotten only when later batches push
// them out, so references survive one partition of any length and size.
func (w *sweeper) retire(g *generations, why staleness, batch []sweptPlace) {
	s := w.sys
	batch = slices.DeleteFunc(batch, func(e sweptPlace) bool { p, ok := e.current(s); return !ok || p.stale == why })
	if len(batch) > 0 && len(g.young) >= stalePlaces {
		reason := reasonOf(ErrNoActor)
		for _, e := range g.old {
			if p, ok := e.current(s); ok && p.stale == why && p.generation == g.number-1 {
				s.places.endElsewhere(e.actor, reason)
			}
		}
		g.old, g.young = g.young, nil
		g.number++
	}
	for _, e := range batch {
		p, _ := s.places.get(e.actor)
		p.stale, p.generation = why, g.number
		if s.places.set(e.actor, p); why == actorFailed {
			s.names.drop(p.name, e.actor)
		}
	}
	g.young = append(g.young, batch...)
}

// A visit asks one node about the actors that are thought to be there.
type visit struct {
	route
	entries      []sweptPlace
	failed, lost []sweptPlace
}

func (v *visit) run(ctx context.Context) {
	s := v.sys
	slices.SortFunc(v.entries, func(a, b sweptPlace) int { return compareKeys(a.actor, b.actor) })
	var err error
	for batch := range slices.Chunk(v.entries, sweepSize) {
		actors := make([]key, len(batch))
		for i, e := range batch {
			actors[i] = e.actor
		}
		if err == nil {
			err = v.ask(ctx, batch, actors)
		}
		if err != nil {
			if ctx.Err() != nil || s.isConnected(v.node) {
				return
			}
			// The actors may have moved on before their node was lost.
			s.places.locate(ctx, v.node.Incarnation, actors)
			v.lost = append(v.lost, batch...)
		}
	}
}

func (v *visit) ask(ctx context.Context, batch []sweptPlace, actors []key) error {
	s := v.sys
	ctx, cancel := sched.WithTimeout(ctx, sched.CurrentHost(), stallLimit)
	defer cancel()
	sightings, err := v.find(ctx, actors)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, e := range batch {
		if sightings[i].Presence != protocol.Restoring {
			s.places.relocate(e.actor, sightings[i].Place)
		}
		switch p, ok := e.current(s); {
		case !ok:
		case sightings[i].Presence == protocol.Returned:
			s.places.endElsewhere(e.actor, nil)
		case sightings[i].Presence == protocol.Absent:
			v.failed = append(v.failed, e)
		default:
			p.stale = fresh
			s.places.set(e.actor, p)
		}
	}
	return nil
}
