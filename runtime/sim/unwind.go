package sim

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// unwind ends every goroutine of the run, those of crashed nodes too. Deferred
// calls run only now, one at a time, when nothing that they do can count.
func (s *scheduler) unwind() {
	w := s.world
	s.waitForIdle()
	w.outcome.finish()
	s.unwindParked()
	// Closing cancels the contexts that goroutines outside the simulator may wait on.
	processes := w.cluster.allProcesses()
	for _, p := range processes {
		for _, n := range p.engines {
			s.runAside(func() {
				defer sched.Adopt(&thread{task: task{proc: p}})()
				n.Close()
			})
		}
	}
	for _, p := range processes {
		p.releaseAll(s.runAside)
	}
	for t := range s.threads.All() {
		if t.stop != nil {
			s.progress.Add(1)
			t.stop()
		}
	}
	for _, p := range processes {
		w.agenda.keep(p, nil)
	}
	if s.goroutines != nil {
		s.goroutines.endAll()
		return
	}
	// Whatever is in time.Sleep gets a chance to end.
	time.Sleep(time.Minute)
	if w.outsiders.seen() != nil {
		s.unwindParked()
	}
}

// unwindParked ends the threads, and then the fibers.
func (s *scheduler) unwindParked() {
	if s.goroutines != nil {
		s.goroutines.endAll()
	}
	for t := range s.threads.All() {
		if t.parked && !t.ended {
			s.progress.Add(1)
			t.resume()
			s.waitForIdle()
		}
	}
	for _, p := range s.world.cluster.allProcesses() {
		for _, l := range p.loops {
			var unwinds []func()
			s.runAside(func() { unwinds = l.Abandon() })
			for _, f := range unwinds {
				s.runAside(f)
			}
		}
	}
}

// runAside returns once f has ended, or waits.
func (s *scheduler) runAside(f func()) {
	s.progress.Add(1)
	if s.goroutines != nil {
		s.goroutines.runAside(f)
		return
	}
	go f()
	s.waitForIdle()
}
