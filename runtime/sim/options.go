package sim

import (
	"flag"
	"io"
	"time"
)

var (
	seedsFlag      = flag.Int("sim.seeds", 0, "try this many `seeds` in each sim.Run, whatever the test says")
	timeFlag       = flag.Duration("sim.time", 0, "try seeds for this `duration` in each sim.Run, whatever the test says")
	oneProcessFlag = flag.Bool("sim.oneprocess", false, "run all seeds in the test's own process, on one core")
	firstFlag      = flag.Uint64("sim.first", 1, "start sim.Run at this `seed`")
	replayFlag     = flag.String("sim.replay", "", "make only the `run` that a failure has named, and write its trace")
	outFlag        = flag.String("sim.out", "", "write traces and diagrams to this `directory`, not to a temporary one")
)

// An Option configures [Run] or [Explore]. Each ignores those that are for the other.
type Option struct{ apply func(*settings) }

type settings struct {
	seeds, recheck      int
	timeLimit, watchdog time.Duration
	livelock            int // steps with no time passing
	timeBudget          time.Duration
	oneProcess          bool
	mustFail            bool

	maxDepth, maxFaults, maxPreemptions, maxStates int
	graph                                          io.Writer
	unreduced, allowUnfinished                     bool
}

var defaults = settings{
	seeds: 500, recheck: 20, timeLimit: 10 * time.Minute, watchdog: 10 * time.Second, livelock: 1_000_000,
	maxDepth: 200, maxFaults: 1, maxPreemptions: 1, maxStates: 200_000,
}

// Seeds sets how many seeds [Run] tries. The default is 500, and the flag -sim.seeds overrides both.
func Seeds(n int) Option { return Option{func(s *settings) { s.seeds = n }} }

// TimeBudget makes [Run] try seeds for this much real time, in place of a number
// of them. The flags -sim.time and -sim.seeds override it.
func TimeBudget(d time.Duration) Option { return Option{func(s *settings) { s.timeBudget = d }} }

// OneProcess keeps all the seeds of [Run] in the test's own process, and so on one
// core. It is for a test that gathers figures over its runs, or that must not run
// twice at once. The flag -sim.oneprocess does this for every test.
func OneProcess() Option { return Option{func(s *settings) { s.oneProcess = true }} }

// Recheck makes [Run] repeat every nth seed, starting with the first, and fail
// if the two runs differ. The default is 20. Zero turns the check off.
func Recheck(n int) Option { return Option{func(s *settings) { s.recheck = n }} }

// TimeLimit fails a run that has not ended in this much simulated time, counted
// from the end of the latest [World.Sleep] of the test's function, among its first
// 100,000. The default is 10 minutes.
func TimeLimit(d time.Duration) Option { return Option{func(s *settings) { s.timeLimit = d }} }

// Watchdog fails a run in which one step takes this much real time. The default is 10 seconds.
func Watchdog(d time.Duration) Option { return Option{func(s *settings) { s.watchdog = d }} }

// MustFail turns the test around: it fails unless a run does. The failure is in
// the [Report]. Use it to show that a test can catch the bug that it is there for.
func MustFail() Option { return Option{func(s *settings) { s.mustFail = true }} }

// MaxDepth bounds the steps of one run of [Explore]. The default is 200.
func MaxDepth(n int) Option { return Option{func(s *settings) { s.maxDepth = n }} }

// MaxFaults bounds the faults of [World.Chaos] in one run of [Explore]. The default is 1.
func MaxFaults(n int) Option { return Option{func(s *settings) { s.maxFaults = n }} }

// MaxPreemptions bounds how often, in one run of [Explore], a message or a timer
// reaches a node that has not finished the work that it has. The default is 1.
func MaxPreemptions(n int) Option { return Option{func(s *settings) { s.maxPreemptions = n }} }

// MaxStates makes [Explore] give up after this many states. The default is 200,000.
func MaxStates(n int) Option { return Option{func(s *settings) { s.maxStates = n }} }

// AllowUnfinished lets [Explore] pass when it has found no failure, but has not tried everything.
func AllowUnfinished() Option { return Option{func(s *settings) { s.allowUnfinished = true }} }

// Graph makes [Explore] write its states and steps to out, in Graphviz's DOT language.
func Graph(out io.Writer) Option { return Option{func(s *settings) { s.graph = out }} }

// Unreduced makes [Explore] try every order of different nodes' steps too. It is
// far slower, and is for tests whose nodes share memory without [World.Tick].
func Unreduced() Option { return Option{func(s *settings) { s.unreduced = true }} }
