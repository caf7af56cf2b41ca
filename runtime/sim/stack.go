package sim

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/internal/sched"
)

const (
	modulePath = "github.com/rpcgen/rpcgen/"
	maxWaiters = 50
)

// allStacks returns every goroutine's stack, by its number.
func allStacks() map[int64]string {
	dump := make([]byte, 256<<10)
	for n := runtime.Stack(dump, true); ; n = runtime.Stack(dump, true) {
		if n < len(dump) {
			dump = dump[:n]
			break
		}
		dump = make([]byte, 4*len(dump))
	}
	stacks := map[int64]string{}
	for stack := range strings.SplitSeq(string(dump), "\n\n") {
		number, _, _ := strings.Cut(strings.TrimPrefix(stack, "goroutine "), " ")
		if id, err := strconv.ParseInt(number, 10, 64); err == nil {
			stacks[id] = stack
		}
	}
	return stacks
}

var machinery = []string{
	"runtime.", "sync/atomic.", "runtime/debug.", "iter.", "internal/", "testing.", "testing/synctest.", "panic",
	modulePath + "internal/sched.", modulePath + "internal/engine.", modulePath + "internal/frame.",
	modulePath + "runtime/stub.", modulePath + "runtime/sim.",
}

// ownFrames returns the frames of a stack that are not the machinery's, one to a line.
func ownFrames(stack string) string {
	var b strings.Builder
	lines := strings.Split(strings.TrimSpace(stack), "\n")
	for i := 1; i+1 < len(lines); i++ {
		if !strings.HasPrefix(lines[i+1], "\t") {
			continue
		}
		function, created := strings.CutPrefix(lines[i], "created by ")
		if created {
			function, _, _ = strings.Cut(function, " ")
		} else {
			function = function[:max(strings.LastIndexByte(function, '('), 0)]
		}
		if slices.ContainsFunc(machinery, func(prefix string) bool { return strings.HasPrefix(function, prefix) }) {
			continue
		}
		place, _, _ := strings.Cut(strings.TrimSpace(lines[i+1]), " +0x")
		if strings.Contains(place, "/internal/sched/") {
			continue // inlined into a function of another package
		}
		if function = function[strings.LastIndexByte(function, '/')+1:]; created {
			function = "started by " + function
		}
		fmt.Fprintf(&b, "    %s  %s\n", function, place)
	}
	return b.String()
}

// waitersOf returns the threads and fibers of p that are in the middle of the application's code.
func (w *World) waitersOf(p *process) (waiters []sched.Waiter) {
	for t := range w.threads.All() {
		if t.proc == p && t.class != plumbing && !t.ended {
			waiter := sched.Waiter{Goroutine: t.goroutine}
			if t.parked {
				waiter.Reason = t.reason
			}
			waiters = append(waiters, waiter)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range p.loops {
		waiters = append(waiters, l.Waiters()...)
	}
	return waiters
}

// failStuck fails the run with a list of what waits, and for what.
func (w *World) failStuck(class, message string) {
	var detail strings.Builder
	if w.plan.traced {
		stacks, listed := allStacks(), 0
		w.mu.Lock()
		processes := slices.Clone(w.processes)
		w.mu.Unlock()
		for _, p := range processes {
			if p.dead.Load() {
				continue
			}
			if !p.answers() {
				fmt.Fprintf(&detail, "%s is paused\n", p.node)
			}
			for _, waiter := range w.waitersOf(p) {
				stack := stacks[waiter.Goroutine]
				frames := ownFrames(stack)
				if frames == "" {
					continue
				}
				if waiter.Reason == "" {
					waiter.Reason = "something outside the simulator (" + stateOf(stack) + ")"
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
	w.fail(w.script.node, class, message, detail.String())
}

// stateOf returns what Go says that a goroutine is doing, such as "chan receive".
func stateOf(stack string) string {
	_, state, _ := strings.Cut(stack, "[")
	return strings.TrimSpace(state[:max(strings.IndexAny(state, ",(]"), 0)])
}

// hungStacks describes the goroutines of a hung bubble: those that hold up its
// clock, and then the parked ones, of which one may hold the mutex.
func hungStacks(member int64) string {
	stacks := allStacks()
	bubbleOf := func(stack string) string {
		header, _, _ := strings.Cut(stack, "\n")
		_, bubble, _ := strings.Cut(header, "synctest bubble ")
		return strings.TrimRight(bubble, "]:")
	}
	var guilty, parked []string
	for _, id := range slices.Sorted(maps.Keys(stacks)) {
		stack := stacks[id]
		header, _, _ := strings.Cut(stack, "\n")
		switch frames := ownFrames(stack); {
		case frames == "" || bubbleOf(stack) != bubbleOf(stacks[member]):
		case strings.Contains(header, "durable") || stateOf(stack) == "coroutine":
			parked = append(parked, "parked\n"+frames)
		default:
			guilty = append(guilty, "holding up the run ("+stateOf(stack)+")\n"+frames)
		}
	}
	all := append(guilty, parked...)
	return strings.Join(all[:min(len(all), maxWaiters)], "")
}
