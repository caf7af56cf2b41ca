package sim

import (
	"encoding/gob"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A worker is the test binary, run again for one test. It makes its way to one
// call of Run, tries the seeds that its parent hands it there, and then lets the
// test go on to its end. Orders come on its standard input. Its answers are marked
// lines amid whatever the test prints, because Windows passes on no further files.
const (
	workerVariable = "RPCGEN_SIM_WORKER" // holds the worker's folder for temporary files
	answerMark     = "\x00sim worker: "
)

// An assignment is the first thing that a worker is told.
type assignment struct {
	Call   call
	Sign   string
	Probe  uint64 // a seed that the parent has run
	Freeze freeze
	// Earlier has the reports of the calls that a worker passes on its way.
	Earlier map[call]Report
}

// A call names one call of Run or Explore.
type call struct {
	Test    string
	Ordinal int
}

// An order hands a worker some seeds. One with no seeds is the last.
type order struct {
	First uint64
	Seeds int
	// Report is for Run to return. Without one, the rest of the test is skipped.
	Report *Report
}

// An answer is for one seed or, if it is the last, for the rest of the test.
type answer struct {
	Tally   tally
	Took    time.Duration
	Failure string
	Last    bool
}

// A parentLink is a worker's connection to its parent.
type parentLink struct {
	assignment assignment
	orders     chan order
	ending     chan order
	answers    *os.File
	stdin      *os.File // would close the orders' pipe if it were collected
}

// parent is nil unless this process is a worker.
var parent = joinParent()

func joinParent() *parentLink {
	folder := os.Getenv(workerVariable)
	if folder == "" {
		return nil
	}
	os.Unsetenv(workerVariable) // the test's own children are no workers
	// The parent's death ends a worker, so that it can clear up first.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGPIPE)
	p := &parentLink{orders: make(chan order, batchesInHand), ending: make(chan order, 1), answers: os.Stdout, stdin: os.Stdin}
	// A read that blocks would hold the worker's one processor for milliseconds.
	_ = syscall.SetNonblock(syscall.Stdin, true)
	in := gob.NewDecoder(os.NewFile(uintptr(syscall.Stdin), "orders"))
	os.Stdin, _ = os.Open(os.DevNull)
	receive := func(message any) {
		if in.Decode(message) != nil {
			if strings.Contains(folder, workerFolderPrefix) {
				os.RemoveAll(folder)
			}
			os.Exit(1)
		}
	}
	receive(&p.assignment)
	go func() {
		for {
			var o order
			if receive(&o); o.Seeds > 0 {
				p.orders <- o
			} else {
				p.ending <- o
			}
		}
	}()
	return p
}

func (p *parentLink) send(a answer) {
	a.Failure = a.Failure[:min(len(a.Failure), 500)] // a pipe keeps only short writes whole
	line, _ := json.Marshal(a)
	fmt.Fprintf(p.answers, "%s%s\n", answerMark, line)
}

// actAsWorker reports whether this process is a worker, and if so does a worker's part of the session.
func (s *session) actAsWorker() bool {
	if parent == nil {
		return false
	}
	job := &parent.assignment
	if earlier, ok := job.Earlier[s.call()]; ok {
		s.report = earlier
	} else if s.call() == job.Call {
		s.work(job)
	} else if s.settings.mustFail {
		s.t.SkipNow() // the test is going to read a failure, and there is none to give it
	} else {
		// A later call has workers of its own. The test goes on, to check what this one's seeds have left behind.
		s.report = Report{Runs: s.newBudget().seeds, Finished: true}
	}
	return true
}

func (s *session) work(job *assignment) {
	if s.sign() != job.Sign || s.t.Failed() {
		s.t.SkipNow()
	}
	s.freeze = job.Freeze
	try := func(seed uint64, recheck bool) {
		began := time.Now()
		w := s.execute(plan{seed: seed}, nil)
		a := answer{Tally: tallyOf(w), Took: time.Since(began)}
		if recheck && w.outcome.failed() == nil {
			w = s.execute(w.plan, nil)
		}
		if f := w.outcome.failed(); f != nil {
			a.Failure = "fails: " + f.message
		} else if tallyOf(w) != a.Tally {
			a.Failure = "gives different runs"
		}
		if parent.send(a); a.Failure != "" {
			s.t.SkipNow()
		}
	}
	try(job.Probe, false)
	for {
		select {
		case o := <-parent.orders:
			for i := 0; i < o.Seeds && len(parent.ending) == 0; i++ {
				seed := o.First + uint64(i)
				try(seed, s.rechecks(seed))
			}
		case o := <-parent.ending:
			if o.Report == nil {
				s.t.SkipNow()
			}
			s.report = *o.Report
			s.t.Cleanup(func() {
				last := answer{Last: true}
				if s.t.Failed() {
					last.Failure = "fails"
				}
				parent.send(last)
			})
			return
		}
	}
}

func (s *session) call() call { return call{s.t.Name(), s.ordinal} }

// sign tells apart the places in a test from which Run is called.
func (s *session) sign() string {
	var sign strings.Builder
	fmt.Fprint(&sign, *firstFlag, s.settings.recheck, s.settings.timeLimit)
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for inTest, more := false, true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); inTest {
			fmt.Fprintf(&sign, " %s:%d", f.File, f.Line)
		}
		inTest = inTest || strings.HasSuffix(f.Function, "/sim.Run")
	}
	return sign.String()
}

// pastReports holds the reports of the running tests' calls, for their workers.
var pastReports sync.Map

func (s *session) keepReport() {
	c := s.call()
	pastReports.Store(c, s.report)
	s.t.Cleanup(func() { pastReports.Delete(c) })
}

// earlierReports returns those of this test and of the tests that it is a subtest of.
func (s *session) earlierReports() map[call]Report {
	reports := map[call]Report{}
	for c, report := range pastReports.Range {
		if c := c.(call); strings.HasPrefix(s.t.Name()+"/", c.Test+"/") {
			reports[c] = report.(Report)
		}
	}
	return reports
}
