package sim

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/stacks"
	"github.com/rpcgen/rpcgen/runtime/sim/internal/hooks"
)

const maxWaiters = 50

// ownFrames returns the frames of a stack that are not the machinery's, one to a line.
func ownFrames(stack string) string {
	var b strings.Builder
	for f := range stacks.Frames(stack) {
		function := f.Name()
		if f.Creator {
			function = "started by " + function
		}
		fmt.Fprintf(&b, "    %s  %s\n", function, f.Place)
	}
	return b.String()
}

func callerStack() string { return string(debug.Stack()) }

func callerFrames() string { return ownFrames(callerStack()) }

// bubbleOf returns the number of the bubble that a goroutine is in, or nothing.
func bubbleOf(stack string) string {
	header, _, _ := strings.Cut(stack, "\n")
	_, bubble, _ := strings.Cut(header, "synctest bubble ")
	return bubble[:len(bubble)-len(strings.TrimLeft(bubble, "0123456789"))]
}

// waitersOf returns the threads and fibers of p that are in the middle of the application's code.
func (s *scheduler) waitersOf(p *process) (waiters []sched.Report) {
	for t := range s.threads.All() {
		if t.proc == p && t.class != plumbing && !t.ended {
			waiter := sched.Report{Goroutine: t.goroutine}
			if t.parked {
				waiter.Reason = t.reason
			}
			waiters = append(waiters, waiter)
		}
	}
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	for _, l := range p.loops {
		waiters = append(waiters, l.Fibers()...)
	}
	return waiters
}

// failStuck fails the run with a list of what waits, and for what.
func (s *scheduler) failStuck(class, message string) {
	w := s.world
	var detail strings.Builder
	if w.plan.traced {
		dump, listed := stacks.All(), 0
		for _, p := range w.cluster.allProcesses() {
			if p.dead.Load() {
				continue
			}
			if !p.answers() {
				fmt.Fprintf(&detail, "%s is paused\n", p.node)
			}
			for _, waiter := range s.goroutines.withWaitersOf(p, s.waitersOf(p)) {
				stack := dump[waiter.Goroutine]
				frames := ownFrames(stack)
				if frames == "" {
					continue
				}
				if waiter.Reason == "" {
					waiter.Reason = reasonOf(stack)
				}
				if listed++; listed <= maxWaiters {
					fmt.Fprintf(&detail, "%s waits for %s\n%s", p.node, waiter.Reason, frames)
				}
			}
		}
		if listed > maxWaiters {
			fmt.Fprintf(&detail, "and %d more wait\n", listed-maxWaiters)
		}
	}
	w.outcome.fail(w.script.node, class, message, detail.String())
}

// withWaitersOf adds the goroutines of p, with those that wait for a lock first.
func (g *goroutines) withWaitersOf(p *process, waiters []sched.Report) []sched.Report {
	if g == nil {
		return waiters
	}
	var locking, others []sched.Report
	locked := slices.Collect(g.sync.locks.Waiters())
	g.runtime.Goroutines(func(goroutine hooks.Goroutine, id int64, owner any) {
		same := func(r sched.Report) bool { return r.Goroutine == id }
		switch {
		case owner != p:
		case slices.ContainsFunc(locked, func(h hold) bool { return h.Goroutine == goroutine }):
			locking, waiters = append(locking, sched.Report{Goroutine: id, Reason: "a lock"}), slices.DeleteFunc(waiters, same)
		case !slices.ContainsFunc(waiters, same):
			others = append(others, sched.Report{Goroutine: id})
		}
	})
	return slices.Concat(locking, waiters, others)
}

// reasonOf says what a goroutine waits for, if that is none of the simulator's own waits.
func reasonOf(stack string) string {
	if state := stateOf(stack); state != "synctest.Wait" {
		return state
	}
	return "its turn" // the overlay parks goroutines under that name
}

// stateOf returns what Go says that a goroutine is doing, such as "chan receive".
func stateOf(stack string) string {
	_, state, _ := strings.Cut(stack, "[")
	return strings.TrimSpace(state[:max(strings.IndexAny(state, ",(]"), 0)])
}

// hungStacks describes the hung bubble that goroutine is in: first those that hold up its
// clock, and then the parked ones, of which one may hold the mutex.
func hungStacks(goroutine int64) string {
	dump := stacks.All()
	var blocking, parked []string
	for _, id := range slices.Sorted(maps.Keys(dump)) {
		stack := dump[id]
		header, _, _ := strings.Cut(stack, "\n")
		switch frames := ownFrames(stack); {
		case frames == "" || bubbleOf(stack) != bubbleOf(dump[goroutine]):
		case strings.Contains(header, "durable") || stateOf(stack) == "coroutine":
			parked = append(parked, "parked\n"+frames)
		default:
			blocking = append(blocking, "holding up the run ("+stateOf(stack)+")\n"+frames)
		}
	}
	all := append(blocking, parked...)
	return strings.Join(all[:min(len(all), maxWaiters)], "")
}
