package sim

import (
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/hooks"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/locks"
)

type hold = locks.Hold[*process]

// synchronization decides what a goroutine does at a lock, a channel or an atomic variable: go on, wait for the lock, or give way.
type synchronization struct {
	goroutines *goroutines
	locks      locks.Table[*process]
	preempter  preempter

	// Of the turn that is running.
	turn      *task
	preempted *task
	hasLooked bool // at a lock, a channel or an atomic variable
	// resumed is set until the goroutine has asked again about the operation at which it stopped.
	resumed stop
	woken   []hold

	// inside has the turns that are ready in the middle of a critical section, or of a fiber's turn.
	// They finish within the step, so that no fault, invariant or plumbing meets them there.
	inside []*task

	probing bool
	skipped []hold // by the probe
}

// A stop says why a goroutine gave up its last turn. It is zero after an ordinary wait.
type stop struct {
	preempted, forLock bool
	atLock             bool // where it was preempted
	inside             bool
}

func (s *synchronization) init(g *goroutines) {
	s.goroutines = g
	s.preempter.init(g.world)
}

// run gives a goroutine the turn t.
func (s *synchronization) run(t *task, goroutine hooks.Goroutine) {
	w := s.goroutines.world
	if t.class == chosen {
		t.proc.pacing.beginTurn(&w.agenda)
	}
	s.turn, s.resumed, s.hasLooked = t, t.stopped, t.stopped != stop{}
	s.goroutines.runtime.Resume(goroutine)
	s.locks.EndTurn()
	if next := s.preempted; next != nil && next.stopped.inside {
		s.inside = append(s.inside, next)
	} else if next != nil {
		w.scheduler.schedule(next, s.preempter.stall(next))
	}
	for _, h := range s.woken {
		next := h.Group.turnOf(h.Goroutine)
		if next.stopped = (stop{forLock: true, inside: h.Inside && h.Group == t.proc}); next.stopped.inside {
			s.inside = append(s.inside, next)
		} else {
			next.id = next.proc.nextID()
			w.agenda.add(next)
		}
	}
	s.turn, s.preempted, s.resumed, s.woken = nil, nil, stop{}, s.woken[:0]
}

// nextInside returns the next turn of a step of p that has some inside, and otherwise nil.
func (s *synchronization) nextInside(p *process) *task {
	if len(s.inside) == 0 {
		return nil
	}
	// The goroutine that ran last may have crashed or paused its own node.
	if !p.answers() {
		for _, t := range s.inside {
			p.world.agenda.add(t)
		}
		s.inside = nil
		return nil
	}
	if !p.turns.oneIn(4) {
		if other := p.world.agenda.takeTurn(p); other != nil {
			return other
		}
	}
	at := p.turns.below(len(s.inside))
	t := s.inside[at]
	s.inside = slices.Delete(s.inside, at, at+1)
	return t
}

func (s *synchronization) isInside() bool {
	return s.turn.stopped.inside || len(s.locks.Recent()) > 0 || sched.CurrentLoop() != nil
}

// preempts decides whether the running goroutine gives way before an operation on a lock or an atomic variable, or else a channel.
func (s *synchronization) preempts(g hooks.Goroutine, lock unsafe.Pointer, pc uintptr, atomic bool) bool {
	t := s.turn
	if t == nil || t.class != chosen || !s.preempter.enabled() {
		return false
	}
	site := hooks.CallSite(pc)
	if site.Machinery {
		return false
	}
	// A package's own locks guard tables that only the first run of a process fills.
	global := s.goroutines.runtime.Global
	if lock != nil && global(lock) || slices.ContainsFunc(s.locks.Recent(), func(h hold) bool { return global(h.Lock) }) {
		return false
	}
	if !s.strikes(site, atomic) {
		return false
	}
	s.preempted = t.proc.turnOf(g)
	s.preempted.stopped = stop{preempted: true, atLock: lock != nil, inside: s.isInside()}
	return true
}

// strikes is preempts for an operation at which a goroutine may give way.
func (s *synchronization) strikes(site *hooks.Site, atomic bool) bool {
	// An atomic operation that follows no other in its turn, such as a counter's, acts on nothing that may be stale.
	p, alone := s.turn.proc, atomic && !s.hasLooked
	if s.hasLooked = true; atomic {
		if looping, sliceEnds := p.pacing.noteAtomic(p.world.clock.now()); looping {
			p.pacing.endStall(&p.world.agenda)
			return sliceEnds
		}
	}
	return !alone && !s.turn.stopped.inside && s.preempter.strikes(p, site)
}

func (s *synchronization) atChannel(g hooks.Goroutine, pc uintptr) hooks.Verdict {
	return s.mayGiveWay(g, nil, pc)
}

// atAtomic leaves out dependencies, whose caches without locks are filled only in the first run of a process.
func (s *synchronization) atAtomic(g hooks.Goroutine, variable unsafe.Pointer, pc uintptr) hooks.Verdict {
	if site := hooks.CallSite(pc); site.Machinery || site.Dependency {
		return hooks.Skip
	}
	return s.mayGiveWay(g, variable, pc)
}

// mayGiveWay is for a channel, or for the atomic variable that it is given.
func (s *synchronization) mayGiveWay(g hooks.Goroutine, variable unsafe.Pointer, pc uintptr) hooks.Verdict {
	if s.resumed.preempted {
		s.resumed = stop{}
	} else if s.preempts(g, variable, pc, variable != nil) {
		return hooks.Stop
	}
	return hooks.Proceed
}

func (s *synchronization) atLock(g hooks.Goroutine, lock unsafe.Pointer, op uint8, pc uintptr) hooks.Verdict {
	kind := op &^ (hooks.Try | hooks.Release)
	h := hold{Lock: lock, Goroutine: g, Group: s.goroutines.current, Kind: kind, Shared: kind == hooks.Read}
	if op&hooks.Release != 0 {
		return s.release(h)
	}
	resumed := s.resumed
	s.resumed = stop{}
	switch {
	case resumed == stop{} && s.preempts(g, lock, pc, false):
		return hooks.Stop
	case s.locks.Free(h, resumed.forLock || s.probing):
		s.locks.Take(h)
		return hooks.Proceed
	case op&hooks.Try != 0:
		return hooks.Skip
	case s.turn == nil: // a probe, or a deferred call after the run
		s.skipped = append(s.skipped, h)
		return hooks.Skip
	}
	h.Inside, h.Since = s.isInside(), h.Group.world.clock.now()
	s.locks.Wait(h)
	return hooks.Stop
}

func (s *synchronization) release(h hold) hooks.Verdict {
	if s.probing && slices.Contains(s.skipped, h) {
		return hooks.Skip
	}
	held, woken := s.locks.Release(h)
	s.woken = append(s.woken, woken...)
	// A goroutine that is ended in Cond.Wait has a deferred Unlock, and no lock.
	if !held && h.Group.world.outcome.isOver() {
		return hooks.Skip
	}
	return hooks.Proceed
}

// probe calls a test's check between two steps. That does not wait for locks, so its result counts
// only if none was held. What a crashed node held is the exception, as that is never released.
func (s *synchronization) probe(check func()) (counts bool) {
	g := s.goroutines
	g.enter(g.world.script)
	g.maps.StartTurn(0)
	s.probing, s.skipped = true, s.skipped[:0]
	g.runtime.Probe(true)
	defer func() {
		g.runtime.Probe(false)
		g.runtime.Publish()
		s.probing = false
		counts = !slices.ContainsFunc(s.skipped, func(h hold) bool {
			holder := s.locks.Holder(h.Lock)
			return holder != nil && !holder.dead.Load()
		})
		if !counts {
			_ = recover() // it has seen a change half made
		}
	}()
	check()
	return
}

// deadlocked returns the goroutines of living nodes that have waited for one another's locks for at least d.
func (s *synchronization) deadlocked(d time.Duration) []hold {
	return slices.DeleteFunc(s.locks.Deadlocked(), func(h hold) bool {
		return h.Group.dead.Load() || h.Since+d > h.Group.world.clock.now()
	})
}

// releaseAll unlocks what ended goroutines have left locked, since a package's lock outlives the run.
func (s *synchronization) releaseAll() {
	for _, h := range s.locks.Clear() {
		switch h.Kind {
		case hooks.Mutex:
			(*sync.Mutex)(h.Lock).Unlock()
		case hooks.Write:
			(*sync.RWMutex)(h.Lock).Unlock()
		case hooks.Read:
			(*sync.RWMutex)(h.Lock).RUnlock()
		}
	}
}
