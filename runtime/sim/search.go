package sim

import (
	"cmp"
	"fmt"
	"slices"
)

type searchMode struct {
	// A greedy search lets each run go on for as long as it finds new states.
	// Otherwise the search is breadth first, which is slower and finds the shortest failure.
	greedy           bool
	acknowledgements bool // the search varies when acknowledgements arrive
	maxDepth         int
	maxRuns          int  // zero is no limit
	counted          bool // its runs count in the report
}

// A search remembers, across runs, where it has been and where it has yet to go.
// Goroutines cannot be copied, so each run replays the way to one of the branches.
type search struct {
	searchMode
	maxStates int
	frontier  [][]*branch // by depth
	states    map[uint64]int
	foreseen  map[uint64]*edge // the states that some branch leads to
	graph     *graph
	next      *branch

	cutShort               string // why something is left untried
	acknowledgementsMatter bool
	// tooDeep means that a run was too long, where a shorter way may lead to the same state.
	tooDeep          bool
	failed, diverged *World
}

// A branch is one option of one choice.
type branch struct {
	parent *branch
	option int
	id     uint64 // of the move, to check the replay against
	depth  int
	edge   *edge
}

func (s *session) search(mode searchMode) *search {
	s.t.Helper()
	x := &search{searchMode: mode, maxStates: s.settings.maxStates, states: map[uint64]int{}, foreseen: map[uint64]*edge{}}
	if s.settings.graph != nil {
		x.graph = new(graph)
	}
	for runs := 1; ; runs++ {
		w := s.execute(plan{explored: true}, x)
		w.plan.path = w.explorer.walk.taken
		if mode.counted {
			s.count(w)
		}
		x.cutShort = cmp.Or(x.cutShort, w.outsiders.untried())
		if e := w.explorer.finalEdge(); e != nil {
			e.ends = true
		}
		switch f := w.outcome.failed(); {
		case f != nil:
			if x.failed = w; w.outcome.isOver() {
				x.graph.fail(w.explorer.walk.edge(), f.message)
			}
		case w.explorer.walk.diverged:
			x.diverged = w
		case x.acknowledgementsMatter || x.tooDeep || runs == x.maxRuns:
		case len(x.states) >= x.maxStates:
			x.cutShort = fmt.Sprintf("it reached MaxStates (%d)", x.maxStates)
		case x.advance():
			continue
		}
		return x
	}
}

// shortenRuns bounds the search for a shorter failure, which holds back the report of the first.
const shortenRuns = 800

// shorten returns a run that fails in the fewest steps, if one is soon found, and otherwise the search's own.
func (s *session) shorten(x *search) *World {
	s.t.Helper()
	failed := x.failed
	if !failed.outcome.repeatable() || !x.greedy || failed.explorer.depth == 0 {
		return failed
	}
	mode := x.searchMode
	mode.greedy, mode.counted, mode.maxDepth, mode.maxRuns = false, false, failed.explorer.depth, shortenRuns
	if shorter := s.search(mode).failed; shorter != nil && shorter.outcome.failed().message != stuckOnMutex {
		return shorter
	}
	s.t.Logf("sim: a shorter run may fail too; the search for one ended after at most %d runs", shortenRuns)
	return failed
}

// A cross-check has a fifth of the runs and steps that its search had, and at least these.
const crossCheckRuns, crossCheckSteps = 100, 4000

// crossCheck makes runs at random, with no reduction and no key, and returns the
// first that fails. A search cannot see memory that nodes share, or that a key leaves out.
func (s *session) crossCheck(x *search) *World {
	s.t.Helper()
	runs, steps := max(s.report.Runs/5, crossCheckRuns), max(s.report.Steps/5, crossCheckSteps)
	for i := 0; i < runs && steps > 0; i++ {
		p := plan{explored: true, path: []int{int(bit(x.acknowledgements)) | variesHandshakes}}
		p.random = newRNG(uint64(i), "cross-check")
		w := s.execute(p, nil)
		if steps -= int(w.scheduler.steps.Load()); w.outcome.failed() != nil {
			w.plan.path, w.plan.random = w.explorer.walk.taken, nil
			return w
		}
	}
	return nil
}

// finalEdge returns the last move of a run that came to its end and passed, if there is a graph.
func (x *explorer) finalEdge() *edge {
	if !x.world.outcome.passed() {
		return nil
	}
	return x.walk.edge()
}

func (s *search) postpone(b *branch) {
	for len(s.frontier) <= b.depth {
		s.frontier = append(s.frontier, nil)
	}
	s.frontier[b.depth] = append(s.frontier[b.depth], b)
}

// advance picks one of the shallowest branches for the next run.
func (s *search) advance() bool {
	for depth, branches := range s.frontier {
		if last := len(branches) - 1; last >= 0 {
			s.next, s.frontier[depth] = branches[last], branches[:last]
			return true
		}
	}
	return false
}

// A walk makes the choices of one run: first those of a known path, and then new ones.
type walk struct {
	search *search
	path   []int
	random *rng
	ids    []uint64
	tip    *branch
	taken  []int
	// redundant means that the last move has turned out to be the same as another.
	redundant, diverged bool
}

func newWalk(s *search, p plan) walk {
	if s == nil {
		return walk{path: p.path, random: p.random}
	}
	k := walk{search: s, tip: s.next}
	for b := s.next; b != nil; b = b.parent {
		k.path, k.ids = append(k.path, b.option), append(k.ids, b.id)
	}
	slices.Reverse(k.path)
	slices.Reverse(k.ids)
	return k
}

// follow returns the next option of the known path, if there is one. A replay
// that the code has outgrown goes on with first options.
func (k *walk) follow(options int, id func(option int) uint64) (option int, known bool) {
	at := len(k.taken)
	if at < len(k.path) {
		option = k.path[at]
	} else if k.search != nil {
		return 0, false
	} else if k.random != nil {
		option = k.random.below(options)
	}
	if option >= options || k.search != nil && id(option) != k.ids[at] {
		option, k.diverged = 0, k.search != nil
	}
	k.taken = append(k.taken, option)
	return option, true
}

func (k *walk) enter(b *branch) int {
	k.tip, k.taken = b, append(k.taken, b.option)
	return b.option
}

func (k *walk) edge() *edge { return k.tip.edge }

func noID(int) uint64 { return 0 }

// fixed is a choice that the search has made for all its runs.
func (k *walk) fixed(option int) int {
	if known, ok := k.follow(variesAcknowledgements|variesHandshakes+1, noID); ok {
		return known
	}
	return k.enter(&branch{option: option})
}

// choose makes a choice within a step.
func (k *walk) choose(options int) int {
	if option, known := k.follow(options, noID); known {
		return option
	}
	first := &branch{parent: k.tip, depth: k.tip.depth, edge: k.tip.edge}
	for option := 1; option < options; option++ {
		other := *first
		other.option = option
		k.search.postpone(&other)
	}
	return k.enter(first)
}

// decide returns the move to take, or -1 if the run has nothing new to show.
func (k *walk) decide(x *explorer, moves []move) int {
	if k.diverged || k.redundant || len(moves) == 0 {
		k.diverged = k.diverged || len(k.taken) < len(k.ids)
		return -1
	}
	if k.random != nil {
		if x.depth >= x.world.settings.maxDepth {
			return -1
		}
		// Faults are most of the moves, and would all be spent at the start.
		if steps := slices.IndexFunc(moves, func(m move) bool { return m.task == nil }); steps > 0 && !k.random.oneIn(8) {
			moves = moves[:steps]
		}
	}
	if option, known := k.follow(len(moves), func(option int) uint64 { return moves[option].id }); known {
		return option
	}
	s, identity, key := k.search, x.identity(), ""
	hash := identity
	if x.key != nil {
		key = x.key()
		hash = x.contents(key)
	}
	state, seen := s.states[hash]
	if !seen {
		state = len(s.states)
		s.states[hash] = state
	}
	s.graph.reach(k.edge(), state, key)
	if seen || s.acknowledgementsMatter || len(s.states) >= s.maxStates {
		return -1
	}
	if x.depth >= s.maxDepth {
		s.tooDeep = s.greedy && x.key != nil
		s.cutShort = fmt.Sprintf("some runs are longer than MaxDepth (%d)", s.maxDepth)
		return -1
	}
	var first *branch
	for option, m := range moves {
		target := x.identityAfter(identity, m)
		twin, foreseen := s.foreseen[target]
		var e *edge
		if s.graph != nil {
			e = s.graph.add(state, x.label(m), twin)
		}
		if foreseen {
			continue
		}
		s.foreseen[target] = e
		if b := (&branch{k.tip, option, m.id, x.depth + 1, e}); first == nil && s.greedy {
			first = b
		} else {
			s.postpone(b)
		}
	}
	if first == nil {
		return -1
	}
	return k.enter(first)
}
