package model

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// An entry is a call, an event or a silence, in the order that a run met them.
type entry struct {
	label   label
	silence time.Duration
}

func (e entry) String() string {
	if e.label.action == nil {
		return fmt.Sprintf("waited %v", e.silence)
	}
	return e.label.String()
}

// A fault is an entry that the model does not allow.
type fault struct {
	entry entry
	// step counts from 1.
	step int
	// before has the points that explained everything up to the entry.
	before []*point
}

func (f *fault) Error() string {
	switch a := f.entry.label.action; {
	case a == nil:
		return fmt.Sprintf("step %d: an event is missing after %v", f.step, f.entry.silence)
	case a.kind == observable:
		return fmt.Sprintf("step %d: unexpected event %s", f.step, a.name)
	default:
		return fmt.Sprintf("step %d: wrong outcome of %s", f.step, a.name)
	}
}

// transcript shows the steps so far and, after a fault, what would have been right.
func (r *run) transcript() string {
	var b strings.Builder
	faulty := len(r.log)
	if r.fault != nil {
		faulty = r.fault.step - 1
	}
	writeSteps(&b, r.log[:faulty], 1)
	if r.fault != nil {
		fmt.Fprintf(&b, "\n>%4d. %v", r.fault.step, r.fault.entry)
		// What came long after the fault explains nothing.
		later := r.log[r.fault.step:]
		writeSteps(&b, later[:min(len(later), listed)], r.fault.step+1)
	}
	if f := r.fault; f != nil && r.history.err == nil {
		seen := f.entry.String()
		if f.entry.label.action == nil {
			seen = "no event that was owed"
		}
		b.WriteString(section("seen", []string{seen}))
		b.WriteString(section("the model allows", r.allowed(f)))
		b.WriteString(section("in state", r.states(f.before)))
	}
	return b.String()
}

// writeSteps gives a run of equal entries, such as heartbeats, one line.
func writeSteps(b *strings.Builder, log []entry, first int) {
	for i, times := 0, 0; i < len(log); i += times {
		for times = 1; i+times < len(log) && log[i+times].label.labelKey == log[i].label.labelKey; {
			times++
		}
		fmt.Fprintf(b, "\n%5d. %v", first+i, log[i])
		if times > 1 {
			fmt.Fprintf(b, " (%d times)", times)
		}
	}
}

func (r *run) allowed(f *fault) (allowed []string) {
	seen := f.entry.label
	isCall := seen.action != nil && seen.action.kind == controllable
	for _, p := range f.before {
		moves := r.history.unprompted(p.state)
		if isCall {
			moves = r.history.outcomes(p, seen)
		} else if r.history.resting(p) {
			allowed = append(allowed, "no event")
		}
		for _, m := range moves {
			if m.action.kind != hidden {
				allowed = append(allowed, m.String())
			}
		}
	}
	slices.Sort(allowed)
	return slices.Compact(allowed)
}

func (r *run) states(points []*point) (states []string) {
	for _, p := range points {
		states = append(states, r.graph.spec.formatState(p.state))
	}
	return states
}
