package sim

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/trace"
)

// A Report sums up a call of [Run] or [Explore].
type Report struct {
	// Runs does not count those made to recheck, shrink or trace another.
	Runs, Steps, Faults int
	// States is how many [Explore] reached.
	States int
	// Finished means that Run tried all its seeds, or that Explore left nothing
	// untried within its bounds on faults and preemptions.
	Finished bool
	// Digest is a hash of every step and every byte sent. The same code gives the same one anywhere.
	Digest uint64
	// Failure is nil if every run passed.
	Failure *Failure
}

// A Failure describes a failed run.
type Failure struct {
	// Message says what went wrong, and Detail has the stacks or the differing step, if any.
	Message, Detail string
	// Faults lists the random faults that are left after shrinking.
	Faults []string
	// Replay is the shell command that makes this run again.
	Replay string
	// Trace is a table of the run's messages, faults and log lines, and Diagram is an HTML page that draws it.
	Trace, Diagram string

	// The heading goes before the table in its file, and the excerpt in the test's output.
	heading, excerpt string
}

// tracedSteps is how much of the end of a run is traced.
const tracedSteps = 500_000

// sessions counts the calls of Run and Explore by each running test.
var sessions sync.Map

func newSession(t *testing.T, body func(*World), options []Option) *session {
	t.Helper()
	s := &session{t: t, body: body, settings: defaults, failedAlready: t.Failed(), ordinal: 1}
	for _, o := range options {
		o.apply(&s.settings)
	}
	if c := s.settings; min(c.seeds, c.maxDepth, c.maxStates) < 1 || min(c.timeLimit, c.watchdog) <= 0 {
		t.Fatal("sim: Seeds, MaxDepth, MaxStates, TimeLimit and Watchdog must be positive")
	} else if min(c.recheck, c.maxFaults, c.maxPreemptions) < 0 {
		t.Fatal("sim: Recheck, MaxFaults and MaxPreemptions must not be negative")
	}
	// Made first inside a bubble, this channel would be fatal to close at the test's end.
	t.Context().Done()
	if earlier, ok := sessions.Load(t); ok {
		s.ordinal += earlier.(int)
	} else {
		t.Cleanup(func() { sessions.Delete(t) })
	}
	sessions.Store(t, s.ordinal)
	return s
}

// explain makes a failed run again with a trace, and puts it in the report.
func (s *session) explain(failed *World) {
	s.t.Helper()
	f, shown := *failed.outcome.failed(), failed
	if failed.outcome.repeatable() && !failed.plan.traced {
		again := s.retrace(failed)
		if g := again.outcome.failed(); g != nil && g.class == f.class {
			f, shown = *g, again
		}
		if again.outcome.repeatable() && again.scheduler.digest.Load() != failed.scheduler.digest.Load() {
			f.detail += "This run does not repeat exactly, so the replay may pass. " + s.diagnose(failed.plan)
		}
	}
	f.detail += failed.chaos.shrinkingNote()
	s.report.Failure = s.describe(shown, &f)
}

// retrace makes a run again, with a trace.
func (s *session) retrace(w *World) *World {
	s.t.Helper()
	p := w.plan
	p.traced = true
	if !w.audits.failed { // what an audit finds may lie anywhere in the run
		p.traceFrom = w.scheduler.steps.Load() - tracedSteps
	}
	return s.execute(p, nil)
}

func (s *session) describe(w *World, f *failure) *Failure {
	result := &Failure{Message: f.message, Detail: f.detail, Faults: w.chaos.history(), Replay: s.replayCommand(w.plan)}
	if events := w.tracer.shown(); len(events) > 0 {
		run := trace.Run{
			Title: s.t.Name() + ", " + w.plan.name(), Message: f.message, Detail: f.detail, Faults: result.Faults, Replay: result.Replay,
			Events: events, Untraced: w.plan.traceFrom - 1,
		}
		for _, p := range w.cluster.allProcesses() {
			if p != w.script && !slices.Contains(run.Nodes, p.node.name) {
				run.Nodes = append(run.Nodes, p.node.name)
			}
		}
		result.Trace, result.Diagram = events.String(), run.Diagram()
		result.heading, result.excerpt = run.Heading(), events.Excerpt()
	}
	s.failedPlan = w.plan
	return result
}

// conclude passes or fails the test.
func (s *session) conclude(success string) {
	s.t.Helper()
	if s.leftOutClocks {
		success += ". Clock faults were left out, because they need: go tool rpcgen test"
	}
	switch f := s.report.Failure; {
	case f == nil && s.settings.mustFail:
		s.t.Fatalf("sim: a run had to fail, but %s", success)
	case f == nil:
		s.t.Log("sim: " + success)
	case s.settings.mustFail && *outFlag == "":
		s.t.Logf("sim: %s fails, as it must: %s", s.failedPlan.name(), f.Message)
	case s.settings.mustFail:
		s.t.Log(s.present(f))
	default:
		s.t.Fatal(s.present(f))
	}
}

func (s *session) present(f *Failure) string {
	var b strings.Builder
	fmt.Fprintf(&b, "sim: %s fails: %s\n%s", s.failedPlan.name(), f.Message, f.Detail)
	if len(f.Faults) > 0 {
		fmt.Fprintf(&b, "\nFaults:\n    %s\n", strings.Join(f.Faults, "\n    "))
	}
	if f.Trace != "" {
		b.WriteString("\n" + f.excerpt + "\n" + s.save(f))
	}
	return b.String() + "Replay:  " + f.Replay
}

var unsafeInName = regexp.MustCompile(`[^\w.-]+`)

// save writes a trace and its diagram, and says where.
func (s *session) save(f *Failure) string {
	var err error
	dir := *outFlag
	if dir == "" {
		dir, err = os.MkdirTemp("", "rpcgen-sim-")
	} else {
		err = os.MkdirAll(dir, 0o777)
	}
	name := unsafeInName.ReplaceAllString(s.t.Name(), "_")
	name = name[max(len(name)-100, 0):]
	if s.ordinal > 1 {
		name += fmt.Sprint("-", s.ordinal)
	}
	path, absErr := filepath.Abs(filepath.Join(dir, name))
	if err = cmp.Or(err, absErr); err == nil {
		err = errors.Join(os.WriteFile(path+".txt", []byte(f.heading+f.Trace), 0o666), os.WriteFile(path+".html", []byte(f.Diagram), 0o666))
	}
	if err != nil {
		return fmt.Sprintf("The trace and the diagram could not be written: %v\n", err)
	}
	return fmt.Sprintf("Trace:   %s.txt\nDiagram: %[1]s.html\n", path)
}
