package sim

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// The first seeds run here for warmUp, which shows how long one takes. Each worker must then have workPerWorker to do.
	warmUp, workPerWorker = 20 * time.Millisecond, 150 * time.Millisecond
	// Seeds are handed out in batches, with the next always at hand.
	batchTime, batchesInHand = 25 * time.Millisecond, 2
	// verdictWait is how long this process stands idle while the workers finish the test.
	verdictWait = 200 * time.Millisecond
)

var (
	// openPools counts the calls of Run that share the cores, as those of parallel tests do.
	openPools atomic.Int64
	// unsuited holds the top-level tests that workers have been no use to.
	unsuited sync.Map
)

// A pool has workers try the seeds ahead of Run. Run takes the results in order,
// and makes itself every run that no worker has passed, so workers change nothing
// but the speed. While they fill the cores, this process only deals out seeds: a
// worker has one thread, which suits a run better than several.
//
// A test may gather something from its runs in variables, and check it after Run.
// So each worker goes on to the end of the test with the seeds that it has seen, and
// one more, the control, with next to none. If any fails there, Run repeats the
// workers' seeds in this process.
type pool struct {
	session *session
	budget  budget
	barred  bool // no more workers are started

	workers []*worker // the control comes first
	news    chan news
	closed  chan struct{}
	folder  string // has the temporary files of the workers, which may crash or be killed

	warm       time.Time // when the first seed ended
	seedTime   time.Duration
	probe      uint64 // the seed that workers are checked against
	probeTally tally

	dealt    uint64          // the first seed that is in nobody's hands yet
	answers  map[uint64]news // that Run has yet to take
	borrowed []span          // the seeds that have run only in workers
	doubted  bool            // they must run here too
}

// A worker is what a pool knows of one.
type worker struct {
	*workerProcess
	state  workerState
	probed tally // what its first answer must be
	hand   []span
	heard  time.Time
}

type workerState int

const (
	workerStarting workerState = iota
	workerReady
	workerFinishing // it runs the rest of the test
	workerDone
)

// A span is the seeds from first up to, and without, end.
type span struct{ first, end uint64 }

type news struct {
	from   *worker
	answer *answer // nil if the worker has gone
}

func newPool(s *session, b budget) *pool {
	openPools.Add(1)
	p := &pool{session: s, budget: b}
	_, useless := unsuited.Load(p.topLevelTest())
	p.barred = useless || s.settings.oneProcess || *oneProcessFlag || s.t.Failed()
	return p
}

func (p *pool) topLevelTest() string {
	name, _, _ := strings.Cut(p.session.t.Name(), "/")
	return name
}

// cores returns this pool's share of them.
func (*pool) cores() int { return runtime.GOMAXPROCS(0) / int(openPools.Load()) }

// ranHere notes a run that this process has made in await's place.
func (p *pool) ranHere(w *World) {
	s, seed := p.session, w.plan.seed
	if w.outcome.failed() != nil {
		p.dismiss()
		return
	}
	if r, ok := p.answers[seed]; ok {
		p.disagree(seed, r)
	}
	// The run with the most faults goes through the most of the test's code.
	if t := tallyOf(w); t.Faults >= p.probeTally.Faults {
		p.probe, p.probeTally = seed, t
	}
	// The first run of a process is no guide to the rest.
	if runs := s.report.Runs; runs == 1 {
		p.warm = time.Now()
	} else if p.workers == nil {
		p.seedTime = time.Since(p.warm)/time.Duration(runs-1) + 1
	}
}

// disagree is for a seed that has passed here, and not in a worker.
func (p *pool) disagree(seed uint64, r news) {
	delete(p.answers, seed)
	if r.answer == nil {
		return
	}
	p.giveUp(fmt.Sprintf("seed %d passes here, but in a worker it %s", seed, r.answer.Failure))
	if output := r.from.wait(time.Now().Add(exitGrace)); strings.Contains(output, "WARNING: DATA RACE") {
		p.session.t.Fatalf("sim: seed %d has a data race:\n%s\nReplay:  %s", seed, output, p.session.replayCommand(plan{seed: seed}))
	}
}

// await returns the tally of a seed that has passed in a worker. Otherwise the caller must run it.
func (p *pool) await(seed uint64) (_ tally, passed bool) {
	p.grow()
	if p.workers == nil {
		return tally{}, false
	}
	p.dealt = max(p.dealt, seed)
	for {
		for len(p.news) > 0 {
			p.note(<-p.news)
		}
		p.deal()
		if r, ok := p.answers[seed]; ok {
			return p.take(seed, r)
		}
		holder := slices.IndexFunc(p.workers, func(w *worker) bool { return len(w.hand) > 0 && w.hand[0].first == seed })
		if holder < 0 {
			return tally{}, false
		}
		// A worker's own watchdog comes first, unless the whole process is stuck.
		patience := max(2*p.session.settings.watchdog, 20*p.seedTime, time.Second)
		if w := p.workers[holder]; !p.listen(time.Until(w.heard.Add(patience))) {
			w.dismiss()
		}
	}
}

func (p *pool) take(seed uint64, r news) (_ tally, passed bool) {
	if r.answer == nil {
		// This goes past the test's log, which a crash would lose.
		fmt.Fprintf(os.Stderr, "sim: %s: a worker process died in seed %d, which now runs in this one\nReplay:  %s\n",
			p.session.t.Name(), seed, p.session.replayCommand(plan{seed: seed}))
	}
	if r.answer == nil || r.answer.Failure != "" {
		return tally{}, false
	}
	delete(p.answers, seed)
	if last := len(p.borrowed) - 1; last >= 0 && p.borrowed[last].end == seed {
		p.borrowed[last].end++
	} else {
		p.borrowed = append(p.borrowed, span{seed, seed + 1})
	}
	return r.answer.Tally, true
}

// grow starts as many workers as the cores and the seeds that are left are good for.
func (p *pool) grow() {
	s := p.session
	if p.barred || p.seedTime == 0 || time.Since(p.warm) < warmUp {
		return
	}
	// A worker's first seed is only the probe.
	worth := p.budget.workLeft(s.report.Runs, p.seedTime) / max(workPerWorker, 3*p.seedTime)
	wanted := int(min(int64(worth), int64(p.cores())))
	if wanted < 2 || wanted < len(p.workers) {
		return
	}
	if p.workers == nil {
		if p.barred = needsOneProcess(); p.barred {
			return
		}
		var err error
		if p.folder, err = os.MkdirTemp("", workerFolderPrefix); err != nil {
			p.giveUp(fmt.Sprint("a worker cannot start: ", err))
			return
		}
		p.news, p.closed, p.answers = make(chan news, 1024), make(chan struct{}), map[uint64]news{}
	}
	job := assignment{Call: s.call(), Sign: s.sign(), Probe: p.probe, Freeze: s.freeze, Earlier: s.earlierReports()}
	for len(p.workers) <= wanted {
		w := &worker{probed: p.probeTally}
		var err error
		w.workerProcess, err = startWorker(job, p.folder, func(a *answer) {
			select {
			case p.news <- news{w, a}:
			case <-p.closed:
			}
		})
		if err != nil {
			p.giveUp(fmt.Sprint("a worker cannot start: ", err))
			return
		}
		p.workers = append(p.workers, w)
	}
}

// deal fills the hands of the workers that have a core.
func (p *pool) deal() {
	cores := p.cores()
	if cores < 2 {
		return
	}
	size := uint64(batchTime/p.seedTime + 1)
	for _, w := range p.workers[1:min(1+cores, len(p.workers))] {
		for w.state == workerReady && len(w.hand) < batchesInHand {
			left := uint64(p.budget.seeds) - (p.dealt - *firstFlag)
			if left == 0 {
				return
			}
			if len(w.hand) == 0 {
				w.heard = time.Now()
			}
			// The last batches are small, so that the workers end together.
			seeds := min(size, left/uint64(cores*batchesInHand)+1)
			w.orders <- order{First: p.dealt, Seeds: int(seeds)}
			w.hand = append(w.hand, span{p.dealt, p.dealt + seeds})
			p.dealt += seeds
		}
	}
}

// listen reports whether any news came within the time.
func (p *pool) listen(within time.Duration) bool {
	select {
	case n := <-p.news:
		p.note(n)
		return true
	case <-time.After(within):
		return false
	}
}

func (p *pool) note(n news) {
	w, a := n.from, n.answer
	failed := a == nil || a.Failure != ""
	w.heard = time.Now()
	switch w.state {
	case workerStarting:
		if failed || a.Tally != w.probed {
			p.giveUp("the test does not do the same in a worker")
			return
		}
		w.state = workerReady
		// Repeating the seeds at the end would overrun a time budget, so the control's verdict is needed now.
		if w == p.workers[0] && p.budget.time > 0 {
			w.finish(Report{Runs: p.session.report.Runs, Steps: p.session.report.Steps, Faults: p.session.report.Faults, Finished: true})
		}
	case workerReady:
		if len(w.hand) > 0 {
			p.answers[w.hand[0].first] = n
			if w.hand[0].first++; w.hand[0].first == w.hand[0].end {
				w.hand = w.hand[1:]
			}
		}
		if failed {
			w.dismiss()
		} else {
			p.seedTime += (a.Took - p.seedTime) / 16
		}
	case workerFinishing:
		if a != nil && !a.Last && !failed {
			return
		}
		// A seed past the end of a time budget may fail too, and says nothing of the rest of the test.
		if w.state = workerDone; a == nil || a.Last && failed {
			p.giveUp("the rest of the test fails in a worker, which has seen only some of the runs")
		}
	case workerDone:
	}
}

func (w *worker) finish(report Report) {
	w.end(&report)
	w.state, w.hand = workerFinishing, nil
}

func (w *worker) dismiss() {
	if w.state < workerFinishing {
		w.end(nil)
	}
	w.state, w.hand = workerDone, nil
}

func (p *pool) dismiss() {
	p.barred = true
	for _, w := range p.workers {
		w.dismiss()
	}
}

// giveUp leaves all the seeds to this process.
func (p *pool) giveUp(why string) {
	p.session.t.Logf("sim: the seeds run on one core, because %s", why)
	unsuited.Store(p.topLevelTest(), true)
	p.doubted = true
	clear(p.answers)
	p.dismiss()
}

// toRepeat yields the seeds that have run only in workers, for as long as the test may need them here.
func (p *pool) toRepeat(yield func(seed uint64) bool) {
	report := &p.session.report
	if report.Failure != nil || p.borrowed == nil {
		return
	}
	passed := *report
	passed.Finished = true
	// The control is waited for even if it is late.
	pending := func() (some bool) {
		for i, w := range p.workers {
			if w.state == workerReady {
				w.finish(passed)
			} else if w.state == workerStarting && i > 0 {
				w.dismiss()
			}
			some = some || w.state != workerDone
		}
		return some
	}
	idleUntil := time.Now().Add(verdictWait + p.seedTime)
	for _, seeds := range p.borrowed {
		for seed := seeds.first; seed < seeds.end; seed++ {
			for pending() && (len(p.news) > 0 || time.Now().Before(idleUntil)) {
				p.listen(time.Until(idleUntil))
			}
			if !pending() && !p.doubted || !yield(seed) || report.Failure != nil {
				return
			}
		}
	}
	p.borrowed = nil
}

// close returns when every worker has gone.
func (p *pool) close() {
	openPools.Add(-1)
	if p.folder == "" {
		return
	}
	defer os.RemoveAll(p.folder)
	p.dismiss()
	close(p.closed)
	deadline := time.Now().Add(exitGrace)
	for _, w := range p.workers {
		w.wait(deadline)
	}
	if time.Now().After(deadline) {
		unsuited.Store(p.topLevelTest(), true)
	}
	if t := p.session.t; p.borrowed != nil && !t.Failed() {
		t.Cleanup(func() {
			if t.Failed() {
				t.Log("sim: some seeds ran in worker processes. If the test gathers figures over all its runs, pass sim.OneProcess()")
			}
		})
	}
}
