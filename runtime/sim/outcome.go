package sim

import (
	"fmt"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// An outcome says whether a run has ended, and how.
type outcome struct {
	world     *World
	stopped   atomic.Bool // the scheduler takes no more steps
	over      atomic.Bool // the goroutines that are still parked must exit
	completed bool        // the test's function and the final checks have run to their end
	failure   atomic.Pointer[failure]
}

// A failure is why a run ended early.
type failure struct {
	// class is the same for runs that fail in the same way.
	class           string
	message, detail string
}

// Runs that fail in these ways cannot be run again.
const classHung, classTest = "hung", "test"

// classPlain is the failure of a run that needs the overlay. It says nothing about the code.
const classPlain = "plain"

func (o *outcome) isStopped() bool  { return o.stopped.Load() }
func (o *outcome) isOver() bool     { return o.over.Load() }
func (o *outcome) failed() *failure { return o.failure.Load() }
func (o *outcome) passed() bool     { return o.failed() == nil && o.completed }

// fail ends the run, unless it has ended already.
func (o *outcome) fail(at *Node, class, message, detail string) {
	if !o.stopped.Load() && o.failure.CompareAndSwap(nil, &failure{class, message, detail}) {
		at.record(trace.Failure, "%s", message)
		o.stop()
	}
}

func (o *outcome) failAtCaller(format string, args []any) {
	_, file, line, _ := runtime.Caller(2)
	position := fmt.Sprintf("%s:%d", filepath.Base(file), line)
	o.fail(o.world.current().node, position, position+": "+fmt.Sprintf(format, args...), "")
}

// hang is fail for a run whose scheduler is stuck. It is called from outside the bubble.
func (o *outcome) hang(message, detail string) {
	o.failure.CompareAndSwap(nil, &failure{classHung, message, detail})
	o.stopped.Store(true)
}

// failByT is for a run during which the test's T failed. That outranks any other failure.
func (o *outcome) failByT() {
	f := failure{classTest, "the test's T has failed; fail with the World's Errorf or Fatalf to have the faults shrunk", ""}
	if first := o.failed(); first != nil {
		f.detail = first.message + "\n" + first.detail
	}
	o.failure.Store(&f)
}

func (o *outcome) complete() {
	o.completed = true
	o.stop()
}

// finish makes every thread exit at its next wait.
func (o *outcome) finish() { o.over.Store(true) }

func (o *outcome) stop() {
	o.stopped.Store(true)
	o.world.agenda.add(&task{class: plumbing, proc: o.world.script}) // wakes the scheduler
}

// repeatable reports whether the run has ended cleanly enough to be made again.
func (o *outcome) repeatable() bool {
	f := o.failure.Load()
	return o.over.Load() && (f == nil || f.class != classHung && f.class != classTest)
}
