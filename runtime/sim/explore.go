package sim

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rpcgen/rpcgen/internal/ledger"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// Explore is [Run] with a search in place of seeds. It tries every order of
// messages, timers and turns, every result of [World.Choose], and every fault of
// [World.Chaos] at every step, within the bounds that the options set. Once it has a
// failure, it looks briefly for one with the fewest steps possible.
//
// Messages take no time, and timers wait until no message can be delivered,
// unless a fault of the kind [Delays] holds the messages up.
//
// Orders that differ only in which of two nodes went first count as one, though
// invariants see every state along each. That is sound if nodes share memory
// only in steps that call [World.Tick]. In case they do so elsewhere, a search that
// finds no failure is followed by some runs in random orders.
//
// If [MaxDepth] or [MaxStates] cuts the search short, or the test uses [World.Rand]
// or goroutines of its own, the search does not finish. That fails the test,
// unless it passes [AllowUnfinished].
func Explore(t *testing.T, body func(w *World), options ...Option) Report {
	t.Helper()
	s := newSession(t, func(w *World) {
		body(w)
		w.explorer.awaitClients()
	}, options)
	defer s.keepReport()
	if s.actAsWorker() || s.replay() {
		return s.report
	}
	var search *search
	s.freezingIfStuck(func() { t.Helper(); search = s.explore() })
	s.report.Finished = s.report.Failure == nil && search.cutShort == ""
	outcome := fmt.Sprintf("exploration finished: no run with up to %d faults and %d preemptions fails", s.settings.maxFaults, s.settings.maxPreemptions)
	if search.cutShort != "" {
		outcome = "exploration did NOT finish, because " + search.cutShort + "; no failure so far"
	}
	if out := s.settings.graph; out != nil {
		caption := outcome
		if f := s.report.Failure; f != nil {
			caption = "exploration stopped at a failure"
		}
		if err := search.graph.write(out, caption); err != nil {
			t.Errorf("sim: writing the graph: %v", err)
		}
	}
	s.conclude(fmt.Sprintf("%s (%d states, %d runs)", outcome, s.report.States, s.report.Runs))
	if s.report.Failure == nil && !s.report.Finished && !s.settings.allowUnfinished {
		t.Fatal("sim: the exploration must finish. Raise the bound, make the search smaller with World.StateKey or MaxPreemptions, " +
			"or pass sim.AllowUnfinished() if a part of it is enough")
	}
	return s.report
}

// explore fills in the report, and returns the last search that it has made.
func (s *session) explore() *search {
	s.t.Helper()
	search := s.search(searchMode{greedy: true, counted: true, maxDepth: s.settings.maxDepth})
	for search.failed == nil && search.diverged == nil && (search.acknowledgementsMatter || search.tooDeep) {
		mode := search.searchMode
		mode.acknowledgements = mode.acknowledgements || search.acknowledgementsMatter
		mode.greedy = mode.greedy && !search.tooDeep
		search = s.search(mode)
	}
	s.report.States = len(search.states)
	if search.failed != nil {
		s.explain(s.shorten(search))
	} else if search.diverged != nil {
		p := search.diverged.plan
		s.report.Failure = s.describe(search.diverged, &failure{message: "the same choices give different runs", detail: s.diagnose(p)})
	} else if failed := s.crossCheck(search); failed != nil {
		s.explain(failed)
		s.report.Failure.Detail += "The search passed over this run, so a shorter one may fail too. Either nodes share memory " +
			"(call World.Tick in those steps, or pass sim.Unreduced), or the state key leaves something out.\n"
	}
	return search
}

// StateKey tells [Explore] when two states are the same, so that it searches on
// from only one. Key must cover all the memory that affects what happens later,
// including how far each fiber has got; one that leaves something out hides bugs.
// The simulator adds the messages, timers, disks and faults. The rules for key
// are those of [World.Invariant].
func (w *World) StateKey(key func() string) {
	if w.explorer != nil {
		w.explorer.key = key
	}
}

// An explorer schedules one run of a search.
//
// A process is a function of its history, the steps that it has taken. So the
// histories of all processes identify a state, whatever the order between them,
// and identify the state that a step leads to before it is taken. That is the
// partial-order reduction. A step that touches more than its own process is also
// mixed into shared, which keeps its order with all others.
type explorer struct {
	world  *World
	search *search // nil in a replay
	walk   walk
	key    func() string

	shared  uint64
	stepped *process // took the last step
	touches int      // of more than its process, by the last step
	// windingDown means that the rest of this step is the script setting its timer.
	windingDown bool
	// lagging is a process that has received a message or timer, and must receive another before it runs.
	lagging                    *process
	depth, faults, preemptions int
	acknowledgements           bool
	wholeHandshakes            bool   // no step is quiet
	quietSteps                 uint64 // a sum of hashes
	deliveries                 map[*task]*pipe
	dials                      map[*Node]uint64 // sums of hashes of the steps that have dialled each node
	notes                      map[*process]*processNotes
}

type processNotes struct {
	// busyWith is a hash of the steps that the process has taken since it was last idle.
	busyWith uint64
	ready    int // how many of its nodes take connections
}

// A move is one way to go on from a state.
type move struct {
	id   uint64
	proc *process // nil if it concerns the whole world
	task *task
	// lag holds back the turn that the task's event leads to.
	lag, preempts bool
	quiet         bool
	label         string
	apply         func()
}

// The bits of a run's first choice.
const variesAcknowledgements, variesHandshakes = 1, 2

func newExplorer(w *World, s *search) *explorer {
	x := &explorer{world: w, search: s, stepped: w.script, deliveries: map[*task]*pipe{}, dials: map[*Node]uint64{}, notes: map[*process]*processNotes{}}
	x.walk = newWalk(s, w.plan)
	// The first choice says what is varied, so that a replay knows.
	varied := x.walk.fixed(int(bit(s != nil && s.acknowledgements)))
	x.acknowledgements, x.wholeHandshakes = varied&variesAcknowledgements != 0, varied&variesHandshakes != 0 || w.settings.unreduced
	w.outsiders.expect()
	return x
}

// touchAll marks the current step as one that commutes with no other. A nil explorer is allowed.
func (x *explorer) touchAll() {
	if x != nil && !x.windingDown && !x.world.outcome.isStopped() {
		x.touches++
	}
}

// awaitClients is the wait that follows the test's function. With no faults to end, the script then
// only sets a timer, which touches nothing. Otherwise each state in which the last client can return
// would have its own copy of the rest of the run. A nil explorer is allowed.
func (x *explorer) awaitClients() {
	if x == nil {
		return
	}
	w := x.world
	before := w.scheduler.scriptSteps
	w.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.chaos.allows(AllFaults) {
		x.touches -= w.scheduler.scriptSteps - before
		x.windingDown = true
		w.script.remember(0)
	}
}

// noteDial notes a step whose result depends on whether a node takes connections. A nil explorer is allowed.
func (x *explorer) noteDial(from *process, to *Node) {
	if x != nil {
		x.dials[to] += scramble(from.history.Load())
	}
}

// changeAnswer marks the current step as one that commutes with no dial to p. A nil explorer is allowed.
func (x *explorer) changeAnswer(p *process) {
	if x != nil {
		p.history.Store(mix(p.history.Load(), x.dials[p.node]))
	}
}

func (x *explorer) choose(n int) int {
	if x.world.outcome.isStopped() {
		return 0
	}
	choice := x.walk.choose(n)
	x.remember(x.world.scheduler.active, uint64(choice))
	return choice
}

func (x *explorer) mayInject(kinds Faults) bool {
	return x.world.chaos.allows(kinds) && x.faults < x.world.settings.maxFaults
}

// classify decides whether the delivery of a pipe's next frame is a choice.
func (x *explorer) classify(p *pipe) {
	m := &p.messages[0]
	// Only Flush or a fault can make the timing of an acknowledgement matter.
	if m.inert || m.acknowledges && !x.acknowledgements && !x.mayInject(AllFaults) {
		p.delivery.class = plumbing
		return
	}
	p.delivery.class, p.delivery.id = chosen, mix(p.to.id, uint64(p.lane), m.content)
	x.deliveries[&p.delivery] = p
}

func (x *explorer) run() {
	w := x.world
	for w.scheduler.drain() {
		x.closeStep()
		if x.takeEager() {
			continue
		}
		moves := x.moves()
		at := x.walk.decide(x, moves)
		if at < 0 {
			w.outcome.stop()
			return
		}
		x.depth++
		x.take(moves[at])
	}
}

func (x *explorer) notesOf(p *process) *processNotes {
	if x.notes[p] == nil {
		x.notes[p] = new(processNotes)
	}
	return x.notes[p]
}

func (x *explorer) remember(p *process, what uint64) {
	p.remember(what)
	x.notesOf(p).busyWith = mix(x.notesOf(p).busyWith, what)
}

// closeStep looks for effects of the last step that reach beyond its process.
func (x *explorer) closeStep() {
	w := x.world
	for _, p := range w.cluster.processes {
		ready := 0
		for _, n := range p.engines {
			ready += int(bit(n.Ready()))
		}
		// A node that starts to shut down changes the result of other nodes' dials.
		notes := x.notesOf(p)
		if ready != notes.ready {
			x.changeAnswer(p)
		}
		if notes.ready = ready; len(x.turnsOf(p)) == 0 && p.answers() {
			notes.busyWith = 0
		}
	}
	if x.search != nil && !x.acknowledgements && slices.ContainsFunc(w.scheduler.waitersOf(x.stepped), isFlushing) {
		x.search.acknowledgementsMatter = true
	}
	if x.windingDown = false; x.touches > 0 || w.settings.unreduced {
		x.shared, x.touches = x.identity(), 0
	}
}

func isFlushing(w sched.Report) bool { return w.Reason == ledger.AwaitingAcknowledgements }

func (x *explorer) turnsOf(p *process) (turns []*task) {
	for _, t := range x.world.agenda.choices() {
		if t.proc == p && t.thread != nil {
			turns = append(turns, t)
		}
	}
	return turns
}

func (x *explorer) moves() (moves []move) {
	w := x.world
	choices := w.agenda.choices()
	for _, t := range choices {
		if x.lagging != nil && (t.proc != x.lagging || t.thread != nil) {
			continue
		}
		m := move{id: t.id, proc: t.proc, task: t}
		if t.thread != nil {
			moves = append(moves, m)
			continue
		}
		if x.quietness(t) != ordered {
			// It preempts only to make way for what is behind it.
			if m.quiet = len(x.turnsOf(t.proc)) == 0; m.quiet {
				moves = append(moves, m)
			}
			if p := x.deliveries[t]; m.quiet || p == nil || len(p.flights) == 1 {
				continue
			}
		}
		left := w.settings.maxPreemptions - x.preemptions
		if m.preempts = len(x.turnsOf(t.proc)) > 0; m.preempts {
			left--
		}
		if left >= 0 {
			moves = append(moves, m)
		}
		another := func(other *task) bool {
			return other != t && other.proc == t.proc && other.thread == nil && x.quietness(other) == ordered
		}
		if p := x.deliveries[t]; left > 0 && !m.preempts && (slices.ContainsFunc(choices, another) || p != nil && len(p.flights) > 1) {
			m.id, m.lag = mix(m.id, 1), true
			moves = append(moves, m)
		}
	}
	if x.lagging != nil {
		return moves
	}
	if waiting := len(choices); waiting == 0 {
		moves = append(moves, move{id: 1, label: "time passes", apply: func() { w.scheduler.passTime(0) }})
	} else if due, ok := w.agenda.nextTimer(); ok && due < w.clock.limit() && x.mayInject(Delays) {
		moves = append(moves, move{id: 2, label: "delay", apply: func() {
			x.inject(fault{name: "delay of everything that is under way", begin: func() func(class) {
				w.script.node.record(trace.Fault, "everything that is under way is delayed until the next timer")
				return nil
			}})
			w.scheduler.passTime(waiting)
		}})
	}
	for _, o := range w.chaos.endable() {
		label := "end of the " + o.name
		moves = append(moves, move{id: hashOf(label), label: label, apply: w.locked(func() { w.chaos.end(o, chosen) })})
	}
	for kind := Breaks; kind < AllFaults; kind <<= 1 {
		if !x.mayInject(kind) {
			continue
		}
		for _, f := range w.chaos.possible(kind) {
			moves = append(moves, move{id: hashOf(f.name), label: f.name, apply: func() { x.inject(f) }})
		}
	}
	return moves
}

func (x *explorer) inject(f fault) {
	x.faults++
	x.world.locked(func() { x.world.chaos.inject(x.faults, f, maxOutage) })()
}

func (x *explorer) take(m move) {
	w := x.world
	x.lagging = nil
	if m.task == nil {
		x.touches, w.scheduler.active = 1, w.script
		w.script.remember(m.id)
		m.apply()
		return
	}
	if m.quiet {
		x.takeQuietly(m.task)
		return
	}
	x.stepped = m.proc
	x.remember(m.proc, m.id)
	x.preemptions += int(bit(m.preempts))
	w.agenda.take(m.task)
	w.scheduler.perform(m.task)
	if m.task.thread != nil || m.preempts || !w.scheduler.drain() {
		return
	}
	// An event and the one turn that it leads to are a single step.
	if turns := x.turnsOf(m.proc); m.lag {
		x.lagging, x.walk.redundant = m.proc, len(turns) == 0
	} else if len(turns) == 1 {
		w.agenda.take(turns[0])
		w.scheduler.perform(turns[0])
	}
}

func (x *explorer) label(m move) string {
	if m.task == nil {
		return m.label
	}
	text := m.task.label
	if p := x.deliveries[m.task]; p != nil {
		text = "from " + p.to.link.to.name + ", " + p.messages[0].text
	}
	if m.lag {
		text += " (its turn waits)"
	}
	return m.proc.node.name + ": " + text
}
