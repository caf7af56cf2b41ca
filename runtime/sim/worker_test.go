package sim_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim"
)

// Each scenario is a test as a user might write it, and runs in a process of its own.
var scenarios = map[string]func(t *testing.T){
	"passes": func(t *testing.T) { t.Logf("report %+v", sim.Run(t, slow(nil), some)) },
	"fails": func(t *testing.T) {
		r := sim.Run(t, slow(func(w *sim.World) {
			if w.Seed() >= 150 {
				w.Errorf("too high")
			}
		}), some, sim.MustFail())
		t.Logf("report %d %d %d %d %s", r.Runs, r.Steps, r.Faults, r.Digest, r.Failure.Replay)
	},
	"fails the T": func(t *testing.T) { sim.Run(t, slow(atSeed(150, func() { t.Errorf("the test's own error") })), some) },
	"crashes": func(t *testing.T) {
		sim.Run(t, slow(func(w *sim.World) {
			if filesIn(os.Getenv("SIM_TEST_WORKERS")) == 2 && w.Seed()%100 == 0 {
				go panic("out of reach")
			}
		}), sim.TimeBudget(time.Minute))
	},
	"follows other calls": func(t *testing.T) {
		t.Chdir(t.TempDir())
		early := func(w *sim.World) {
			if sim.InWorker() {
				panic("an earlier call's work is done again")
			}
			w.Errorf("early")
		}
		wantText(t, mustFail(t, early).Message, "early")
		t.Run("a (sub) test", func(t *testing.T) {
			t.Parallel()
			wantText(t, sim.Explore(t, early, sim.MustFail()).Failure.Message, "early")
			sim.Run(t, slow(nil), some)
			wantText(t, mustFail(t, early).Message, "early")
		})
	},
	"counts": func(t *testing.T) {
		runs := 0
		if sim.Run(t, slow(func(*sim.World) { runs++ }), some, sim.Recheck(0)); runs != 300 {
			t.Errorf("%d runs", runs)
		}
	},
	"needs one late seed": func(t *testing.T) {
		late := false
		if sim.Run(t, slow(func(w *sim.World) { late = late || w.Seed() > 200 }), some); !late {
			t.Error("no late seed")
		}
	},
	"checks afterwards": func(t *testing.T) {
		wrong := false
		if sim.Run(t, slow(atSeed(250, func() { wrong = true })), some); wrong {
			t.Error("something went wrong")
		}
	},
	"differs": func(t *testing.T) {
		sim.Run(t, slow(func(w *sim.World) { w.Sleep(time.Duration(os.Getpid())) }), some)
	},
	"has another name": func(t *testing.T) {
		t.Run(fmt.Sprint(os.Getpid()), func(t *testing.T) { sim.Run(t, slow(nil), some) })
	},
	"fails only in a worker": func(t *testing.T) {
		sim.Run(t, slow(func(w *sim.World) {
			if sim.InWorker() && w.Seed() == 200 {
				w.Errorf("the file is locked")
			}
		}), some)
	},
	"loses a worker": func(t *testing.T) {
		t.Logf("report %+v", sim.Run(t, slow(atSeed(200, func() {
			if t.TempDir(); sim.InWorker() {
				os.Exit(3)
			}
		})), some))
	},
	"has a worker that never arrives": func(t *testing.T) {
		if t.TempDir(); sim.InWorker() {
			time.Sleep(time.Hour)
		}
		t.Logf("report %+v", sim.Run(t, slow(nil), some))
	},
	"explores a part":      func(t *testing.T) { sim.Explore(t, ring(false), sim.MaxDepth(20)) },
	"keeps to one process": func(t *testing.T) { sim.Run(t, slow(nil), some, sim.OneProcess()) },
	"shares the cores": func(t *testing.T) {
		for range 2 {
			t.Run("", func(t *testing.T) {
				t.Parallel()
				sim.Run(t, slow(nil), some)
			})
		}
	},
	"has a budget": func(t *testing.T) {
		began := time.Now()
		if r := sim.Run(t, slow(nil), sim.Seeds(1), sim.TimeBudget(time.Second)); !sim.InWorker() && (r.Runs < 2 || time.Since(began) < time.Second) {
			t.Errorf("%d runs in %v", r.Runs, time.Since(began))
		}
	},
}

var some = sim.Seeds(300)

func atSeed(seed uint64, do func()) func(*sim.World) {
	return func(w *sim.World) {
		if w.Seed() == seed {
			do()
		}
	}
}

// slow returns a body that takes long enough for workers to start, without using the processor.
// It leaves a file for each worker that has been dealt a seed.
func slow(more func(*sim.World)) func(*sim.World) {
	pace, runs := make(chan struct{}), 0
	go func() {
		for {
			time.Sleep(3 * time.Millisecond)
			pace <- struct{}{}
		}
	}()
	return func(w *sim.World) {
		<-pace
		if runs++; sim.InWorker() && runs == 2 {
			_ = os.WriteFile(filepath.Join(os.Getenv("SIM_TEST_WORKERS"), fmt.Sprint(os.Getpid())), nil, 0o666)
		}
		w.Sleep(time.Duration(w.Seed()))
		if more != nil {
			more(w)
		}
	}
}

func TestScenario(t *testing.T) {
	scenario := scenarios[os.Getenv("SIM_TEST_SCENARIO")]
	if scenario == nil {
		t.Skip("other tests run this one")
	}
	scenario(t)
}

type scenarioRun struct {
	*exec.Cmd
	workers, temporary string // folders
}

func newScenarioRun(t *testing.T, name string, flags ...string) scenarioRun {
	r := scenarioRun{exec.Command(os.Args[0], append([]string{"-test.run=^TestScenario$", "-test.v", "-sim.out=" + t.TempDir()}, flags...)...), t.TempDir(), t.TempDir()}
	r.Env = append(os.Environ(), "GOMAXPROCS=2", "SIM_TEST_SCENARIO="+name, "SIM_TEST_WORKERS="+r.workers, "TMPDIR="+r.temporary, "TMP="+r.temporary)
	return r
}

func filesIn(folder string) int {
	entries, _ := os.ReadDir(folder)
	return len(entries)
}

func TestWorkersChangeNothingButTheSpeed(t *testing.T) {
	for _, c := range []struct {
		scenario, flag, want string
		alone, fails         bool
	}{
		{scenario: "passes", want: "300 seeds passed"},
		{scenario: "passes", flag: "-test.count=2"},
		{scenario: "passes", flag: "-sim.oneprocess", alone: true},
		{scenario: "passes", flag: "-test.cpu=1", alone: true},
		{scenario: "passes", flag: "-test.memprofile=" + os.DevNull, alone: true},
		{scenario: "fails", want: "seed 150 fails"},
		{scenario: "fails", flag: "-sim.seeds=149", want: "a run had to fail, but 149 seeds passed", fails: true},
		{scenario: "fails the T", want: "seed 150 fails", fails: true},
		{scenario: "follows other calls"},
		{scenario: "counts"},
		{scenario: "needs one late seed"},
		{scenario: "checks afterwards", want: "something went wrong", fails: true},
		{scenario: "differs", want: "300 seeds passed", alone: true},
		{scenario: "has another name", want: "300 seeds passed", alone: true},
		{scenario: "fails only in a worker", want: "300 seeds passed"},
		{scenario: "loses a worker"},
		{scenario: "has a worker that never arrives", alone: true},
		{scenario: "keeps to one process", alone: true},
		{scenario: "shares the cores", alone: true},
		{scenario: "has a budget"},
		{scenario: "has a budget", flag: "-sim.seeds=2", want: "2 seeds passed", alone: true, fails: true},
	} {
		t.Run(c.scenario+c.flag, func(t *testing.T) {
			t.Parallel()
			run := newScenarioRun(t, c.scenario, c.flag)
			output, err := run.CombinedOutput()
			if (err != nil) != c.fails {
				t.Errorf("it ended with %v:\n%s", err, output)
			}
			wantText(t, string(output), c.want)
			// On a busy machine, the seeds may run out before a worker arrives.
			if workers := filesIn(run.workers); c.alone && workers > 0 {
				t.Errorf("%d workers were given seeds:\n%s", workers, output)
			}
			if report := regexp.MustCompile(`report .*`).Find(output); report != nil && c.flag == "" {
				alone, _ := newScenarioRun(t, c.scenario, "-sim.oneprocess").CombinedOutput()
				wantText(t, string(alone), string(report))
			}
			awaitCondition(t, "the temporary files to go", func() bool { return filesIn(run.temporary) == 0 })
		})
	}
}

func awaitCondition(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func TestWorkersTakeSeedsAndEndWithTheirParent(t *testing.T) {
	t.Parallel()
	for _, scenario := range []string{"passes", "follows other calls"} {
		run := newScenarioRun(t, scenario, "-sim.time=1h")
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		kill := func() { _, _ = run.Process.Kill(), run.Wait() }
		t.Cleanup(kill)
		awaitCondition(t, "two workers", func() bool { return filesIn(run.workers) == 2 })
		kill()
		// Removing the folder is the last thing that a worker does.
		awaitCondition(t, "the workers to end", func() bool {
			folders, _ := filepath.Glob(filepath.Join(run.temporary, "rpcgen-sim-worker-*"))
			return folders == nil
		})
	}
}

func TestATimeoutDoesNotSwallowATimeBudgetsReport(t *testing.T) {
	t.Parallel()
	output, err := newScenarioRun(t, "keeps to one process", "-sim.time=1h", "-test.timeout=3s").CombinedOutput()
	if err == nil || strings.Contains(string(output), "test timed out") {
		t.Errorf("it ended with %v:\n%s", err, output)
	}
	wantText(t, string(output), "seeds passed", "pass a longer -timeout")
}

func TestACrashOfAWorkerNamesItsSeed(t *testing.T) {
	needPlain(t)
	t.Parallel()
	output, _ := newScenarioRun(t, "crashes").CombinedOutput()
	wantText(t, string(output), "a worker process died in seed", "00, which now runs", "-sim.replay=", "panic: out of reach")
}

func TestAnUnfinishedExplorationFails(t *testing.T) {
	output, _ := newScenarioRun(t, "explores a part").CombinedOutput()
	wantText(t, string(output), "longer than MaxDepth (20)", "sim.AllowUnfinished()", "--- FAIL")
}
