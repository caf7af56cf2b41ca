package promises

import (
	"errors"
	"fmt"
)

// A Tally counts calls by their outcome.
type Tally struct {
	// Those made among faults. The caller of an Orphaned one was killed first.
	Succeeded, NotExecuted, Unknown, Orphaned int
	// Healed counts those made afterwards.
	Healed int
	// Repeated counts the idempotent calls that started more than once, and
	// Undelivered the one-way calls that were queued and never started.
	Repeated, Undelivered int
}

// Add adds other to t.
func (t *Tally) Add(other Tally) {
	t.Succeeded += other.Succeeded
	t.NotExecuted += other.NotExecuted
	t.Unknown += other.Unknown
	t.Orphaned += other.Orphaned
	t.Healed += other.Healed
	t.Repeated += other.Repeated
	t.Undelivered += other.Undelivered
}

func (t Tally) amongFaults() int { return t.Succeeded + t.NotExecuted + t.Unknown + t.Orphaned }

// CheckProgress fails if under half of the calls among faults succeeded: a
// runtime that failed them all would keep every other promise.
func (t Tally) CheckProgress() error {
	if t.Healed == 0 || t.Succeeded == 0 || 2*t.Succeeded < t.amongFaults() {
		return fmt.Errorf("broken promise: too few calls succeeded: %v", t)
	}
	return nil
}

func (t Tally) String() string {
	return fmt.Sprintf("%d calls among faults: %d succeeded (%.1f%%), %d not executed, %d unknown, %d lost their caller; "+
		"%d idempotent ones repeated, %d one-way ones undelivered; %d calls after healing",
		t.amongFaults(), t.Succeeded, 100*float64(t.Succeeded)/float64(max(t.amongFaults(), 1)), t.NotExecuted, t.Unknown, t.Orphaned,
		t.Repeated, t.Undelivered, t.Healed)
}

// maxStarts is how often an idempotent call to a group may start.
const maxStarts = 3

// brokenPromise returns what is wrong with a call, if anything.
func brokenPromise(marks, starts uint32, callerFinished bool) string {
	has := func(mark uint32) bool { return marks&mark != 0 }
	switch {
	case starts > maxStarts, starts > 1 && !has(repeatable):
		return "a call ran too often"
	case has(overtaken):
		return "a call started out of order"
	case has(doubled):
		return "a call had two outcomes"
	case has(insideStub):
		return "a callback ran inside its stub"
	case has(garbled):
		return "a message was wrong"
	case has(truncated):
		return "a truncated stream looked complete"
	case has(notExecuted) && starts > 0:
		return "a call that ran was reported as not executed"
	case has(succeeded) && starts == 0 && !has(admitted):
		return "a call that never ran was reported as a success"
	case !has(anyOutcome) && callerFinished:
		return "a call never had an outcome"
	case has(afterHealing) && !has(succeeded):
		return "a call failed after healing"
	}
	return ""
}

// Check judges a run that has ended. Its error gives the first few broken promises.
func (l *Ledger) Check() (t Tally, _ error) {
	var broken []error
	fail := func(format string, args ...any) {
		if len(broken) < 10 {
			broken = append(broken, fmt.Errorf("broken promise: "+format, args...))
		}
	}
	// By life: one-way calls that have no start, and those of them that were not even admitted.
	unstarted, undelivered := map[uint32]uint32{}, map[uint32]uint32{}
	for id := 1; id <= l.Calls(); id++ {
		r := &l.calls[id]
		marks, starts, life := r.marks.Load(), r.starts.Load(), r.life.Load()
		if what := brokenPromise(marks, starts, l.lives[life].finished.Load()); what != "" {
			fail("%s: call %d, with %d starts", what, id, starts)
		}
		if marks&queuedOneWay != 0 && starts == 0 {
			unstarted[life]++
			if marks&admitted == 0 {
				undelivered[life]++
				t.Undelivered++
			}
		}
		t.count(marks, starts)
	}
	for i := range l.lastLife.Load() + 1 {
		life := &l.lives[i]
		if !life.finished.Load() {
			continue
		}
		if reported := life.reported.Load(); reported < undelivered[i] {
			fail("a one-way call was lost unreported: %d lost, %d reported", undelivered[i], reported)
		}
		if reported := life.reportedNotExecuted.Load(); reported > unstarted[i] {
			fail("a one-way call that ran was reported as not executed: %d did not run, %d reported", unstarted[i], reported)
		}
	}
	return t, errors.Join(broken...)
}

func (t *Tally) count(marks, starts uint32) {
	if starts > 1 {
		t.Repeated++
	}
	switch {
	case marks&afterHealing != 0:
		t.Healed++
	case marks&succeeded != 0:
		t.Succeeded++
	case marks&notExecuted != 0:
		t.NotExecuted++
	case marks&unknown != 0:
		t.Unknown++
	default:
		t.Orphaned++
	}
}
