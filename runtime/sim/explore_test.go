package sim_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

type runner = func(*testing.T, func(*sim.World), ...sim.Option) sim.Report

// outcomes returns what body's function says at the end of each run, sorted.
func outcomes(t *testing.T, run runner, body func(*sim.World) func() string, options ...sim.Option) ([]string, sim.Report) {
	t.Helper()
	seen := map[string]bool{}
	report := run(t, func(w *sim.World) {
		outcome := body(w)
		w.Eventually("noted", 0, func() error { seen[outcome()] = true; return nil })
	}, append(options, sim.OneProcess())...)
	if !report.Finished {
		t.Errorf("it did not finish: %+v", report)
	}
	return slices.Sorted(maps.Keys(seen)), report
}

func wantOutcomes(t *testing.T, body func(*sim.World) func() string, want string, options ...sim.Option) {
	t.Helper()
	if got, _ := outcomes(t, sim.Explore, body, options...); strings.Join(got, " ") != want {
		t.Errorf("the outcomes are %q, want %s", got, want)
	}
}

// recorder adds a node that notes the calls that it gets.
func recorder(w *sim.World, name string, mode rpc.Mode) *string {
	log := new(string)
	serve(w, name, mode, func(_ context.Context, data []byte) ([]byte, error) {
		*log += string(data)
		return nil, nil
	})
	return log
}

// sender adds a client that makes a one-way call for each pair of address and text.
func sender(w *sim.World, name string, notes ...string) {
	w.Client(name, func(ctx context.Context, node *rpc.Node) (err error) {
		for note := range slices.Chunk(notes, 2) {
			err = errors.Join(err, probe(node, note[0]).Note(ctx, []byte(note[1])))
		}
		return err
	})
}

func TestExploreTriesEveryOrderThatTheRuntimeAllows(t *testing.T) {
	merge := func(mode rpc.Mode) func(w *sim.World) func() string {
		return func(w *sim.World) func() string {
			log := recorder(w, "s", mode)
			sender(w, "a", "s", "1", "s", "2")
			sender(w, "b", "s", "x")
			return func() string { return *log }
		}
	}
	wantOutcomes(t, merge(rpc.OnLoop), "12x 1x2 x12")
	wantOutcomes(t, merge(rpc.Parallel), "12x 1x2 x12", sim.MaxPreemptions(0))
	wantOutcomes(t, merge(rpc.Parallel), "12x 1x2 21x x12 x21") // 2x1 takes two preemptions
}

func TestAPreemptionPutsAMessageBetweenTwoTurns(t *testing.T) {
	body := func(w *sim.World) func() string {
		log := ""
		serve(w, "s", rpc.OnLoop, func(context.Context, []byte) ([]byte, error) {
			log += "("
			loop.Yield()
			log += ")"
			return nil, nil
		})
		sender(w, "a", "s", "")
		sender(w, "b", "s", "")
		return func() string { return log }
	}
	wantOutcomes(t, body, "()()", sim.MaxPreemptions(0))
	wantOutcomes(t, body, "(()) ()()")
}

// relay is a random protocol: each message may be passed on, once or twice.
// It also collects every state that an invariant sees.
func relay(protocol uint64, states map[string]bool) func(*sim.World) func() string {
	return func(w *sim.World) func() string {
		names := []string{"a", "b", "c"}
		logs := make([]string, len(names))
		for i, name := range names {
			var n *sim.Node
			n = serve(w, name, rpc.OnLoop, func(ctx context.Context, data []byte) (_ []byte, err error) {
				logs[i] += string(data) + ","
				random := rand.New(rand.NewPCG(protocol, uint64(len(logs[i])*3+i)))
				if random.IntN(3) == 0 {
					loop.Yield()
					logs[i] += "y"
				}
				for hop := range (1 + random.IntN(2)) * (2 - len(data)) {
					err = probe(n.RPC(), names[random.IntN(3)]).Note(ctx, fmt.Append(data, hop))
				}
				return nil, err
			})
		}
		sender(w, "start", "a", "p", names[protocol%2], "q")
		state := func() string { return strings.Join(logs, "|") }
		w.Invariant("noted", func() error { states[state()] = true; return nil })
		return state
	}
}

func TestTheReductionLosesNoState(t *testing.T) {
	reducedRuns, fullRuns := 0, 0
	for protocol := range uint64(2) {
		reduced, full, sampled := map[string]bool{}, map[string]bool{}, map[string]bool{}
		ends, report := outcomes(t, sim.Explore, relay(protocol, reduced), sim.MaxPreemptions(0))
		allEnds, fullReport := outcomes(t, sim.Explore, relay(protocol, full), sim.MaxPreemptions(0), sim.Unreduced())
		if !slices.Equal(ends, allEnds) || !maps.Equal(reduced, full) {
			t.Errorf("protocol %d: %d ends and %d states, but unreduced %d and %d", protocol, len(ends), len(reduced), len(allEnds), len(full))
		}
		reducedRuns, fullRuns = reducedRuns+report.Runs, fullRuns+fullReport.Runs
		// Seeds know nothing of the search's machinery, so they are a second witness.
		outcomes(t, sim.Explore, relay(protocol, reduced), sim.MaxPreemptions(9))
		outcomes(t, sim.Run, relay(protocol, sampled), sim.Seeds(50))
		for state := range sampled {
			if !reduced[state] {
				t.Errorf("protocol %d: a seed reached %s, and the search did not", protocol, state)
			}
		}
	}
	if 2*reducedRuns > fullRuns {
		t.Errorf("the reduction took %d runs of %d", reducedRuns, fullRuns)
	}
}

func TestTickKeepsTheOrderOfSharedMemory(t *testing.T) {
	wantOutcomes(t, func(w *sim.World) func() string {
		order := ""
		for _, name := range []string{"a", "b", "c"} {
			w.Client(name, func(context.Context, *rpc.Node) error {
				w.Tick()
				order += name
				return nil
			})
		}
		return func() string { return order }
	}, "abc acb bac bca cab cba")
}

func TestExploreTriesEveryChoice(t *testing.T) {
	wantOutcomes(t, func(w *sim.World) func() string {
		picks := make([]int, 3)
		picks[0] = w.Choose(2)
		for i, name := range []string{"a", "b"} {
			w.Client(name, func(context.Context, *rpc.Node) error { picks[i+1] = w.Choose(2); return nil })
		}
		return func() string { return fmt.Sprintf("%d%d%d", picks[0], picks[1], picks[2]) }
	}, "000 001 010 011 100 101 110 111")
}

func TestAcknowledgementsAreChoicesOnlyForFlush(t *testing.T) {
	wantOutcomes(t, func(w *sim.World) func() string {
		log := recorder(w, "c", rpc.OnLoop)
		var s *sim.Node
		s = serve(w, "s", rpc.OnLoop, func(ctx context.Context, _ []byte) ([]byte, error) {
			return nil, probe(s.RPC(), "c").Note(ctx, []byte("N"))
		})
		w.Client("flusher", func(ctx context.Context, node *rpc.Node) error {
			return errors.Join(probe(node, "s").Note(ctx, nil), node.Flush(ctx), probe(node, "c").Note(ctx, []byte("F")))
		})
		return func() string { return *log }
	}, "FN NF")
}

func TestExploreTriesEachFaultAtEachStep(t *testing.T) {
	call := func(kinds sim.Faults, timeout time.Duration) func(w *sim.World) func() string {
		return func(w *sim.World) func() string {
			ran, result := 0, ""
			server := serve(w, "s", rpc.OnLoop, func(context.Context, []byte) ([]byte, error) { ran++; return nil, nil })
			w.Client("c", func(ctx context.Context, node *rpc.Node) error {
				ctx, cancel := context.WithTimeout(ctx, timeout)
				defer cancel()
				if err := echo(ctx, node, "s"); rpc.NotExecuted(err) {
					result = "refused"
				} else if result = "ok"; err != nil {
					result = "unknown"
				}
				return nil
			})
			w.Chaos(kinds, server)
			return func() string { return fmt.Sprint(result, ran) }
		}
	}
	wantOutcomes(t, call(sim.AllFaults, time.Minute), "ok1", sim.MaxFaults(0))
	wantOutcomes(t, call(sim.Breaks, time.Minute), "ok1 unknown0 unknown1")
	wantOutcomes(t, call(sim.Delays, time.Second), "ok1 unknown0 unknown1")
	wantOutcomes(t, call(sim.Crashes, time.Minute), "ok1 refused0 unknown0 unknown1")
	wantOutcomes(t, call(sim.Partitions, time.Minute), "ok1 refused0 unknown0 unknown1")
}

func TestExploreCrashesBetweenOperationsOnTheDisk(t *testing.T) {
	save := func(write func(files disk.FS) error) func(w *sim.World) func() string {
		return func(w *sim.World) func() string {
			n := w.Node("n", nil)
			if err := disk.WriteFile(n.Disk(), "f", []byte("old")); err != nil {
				w.Fatalf("%v", err)
			}
			n.Go(func(context.Context, *rpc.Node) error { return write(n.Disk()) })
			w.Chaos(sim.Crashes)
			w.Wait()
			w.Calm()
			data, err := disk.ReadFile(n.Disk(), "f")
			if err != nil {
				w.Fatalf("%v", err)
			}
			return func() string { return string(data) }
		}
	}
	wantOutcomes(t, save(func(files disk.FS) error { return disk.WriteFile(files, "f", []byte("NEW")) }), "NEW old")
	wantOutcomes(t, save(func(files disk.FS) error {
		f, err := files.OpenFile("f", os.O_WRONLY)
		if err == nil {
			_, err = f.Write([]byte("NEW"))
		}
		return errors.Join(err, f.Sync())
	}), "NEW NEd Nld old")
}

// ring passes a token round for ever.
func ring(keyed bool) func(*sim.World) {
	return func(w *sim.World) {
		holder := "a"
		for _, pair := range [][2]string{{"a", "b"}, {"b", "a"}} {
			w.Node(pair[0], func(n *sim.Node) {
				testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
					holder = pair[0]
					return nil, probe(n.RPC(), pair[1]).Note(ctx, []byte(`"token"`))
				}}, rpc.OnLoop)
			})
		}
		sender(w, "start", "a", "")
		if keyed {
			w.StateKey(func() string { return "held by " + holder })
		}
	}
}

func TestAKeyClosesACycleAndBoundsAreReported(t *testing.T) {
	var graph strings.Builder
	if report := sim.Explore(t, ring(true), sim.Graph(&graph)); !report.Finished || report.States != 4 {
		t.Errorf("with a key: %+v", report)
	}
	wantText(t, graph.String(), "digraph", "exploration finished", `3 [label="held by b"]`, `3 -> 2 [label=" a: from b, Probe.Note #1 {data:\"\\\"token`)
	for _, bound := range []sim.Option{sim.MaxDepth(20), sim.MaxStates(20)} {
		graph.Reset()
		if report := sim.Explore(t, ring(false), bound, sim.Graph(&graph), sim.AllowUnfinished()); report.Finished {
			t.Errorf("without a key: %+v", report)
		}
		wantText(t, graph.String(), "did NOT finish")
	}
}

func TestExploreNoticesRunsThatDoNotRepeat(t *testing.T) {
	needPlain(t)
	f := sim.Explore(t, func(w *sim.World) {
		recorder(w, "s", rpc.OnLoop)
		sender(w, "a", "s", fmt.Sprint(rand.Uint64()))
		sender(w, "b", "s", fmt.Sprint(rand.Uint64()))
	}, sim.MustFail()).Failure
	wantText(t, f.Message+f.Detail, "the same choices give different runs", "global randomness")
}

func TestALongWayRoundDoesNotCutTheSearchShort(t *testing.T) {
	report := sim.Explore(t, func(w *sim.World) {
		position := 0
		w.StateKey(func() string { return fmt.Sprint(position) })
		w.Client("walker", func(ctx context.Context, _ *rpc.Node) error {
			for loop.Sleep(ctx, time.Second) == nil {
				position = (position + 1 + w.Choose(10)) % 30
			}
			return nil
		})
	}, sim.MaxDepth(20))
	if !report.Finished {
		t.Errorf("%+v", report)
	}
}

func TestTheReductionLosesNoStateUnderFaults(t *testing.T) {
	states := func(options ...sim.Option) map[string]bool {
		seen := map[string]bool{}
		outcomes(t, sim.Explore, func(w *sim.World) func() string {
			log, failures := recorder(w, "s", rpc.OnLoop), make([]bool, 2)
			for i, name := range []string{"a", "b"} {
				w.Client(name, func(ctx context.Context, node *rpc.Node) error {
					_, err := probe(node, "s").Echo(ctx, []byte(name))
					failures[i] = err != nil
					return nil
				})
			}
			w.Chaos(sim.Breaks)
			state := func() string { return fmt.Sprint(*log, failures) }
			w.Invariant("noted", func() error { seen[state()] = true; return nil })
			return state
		}, append(options, sim.MaxPreemptions(0))...)
		return seen
	}
	if reduced, full := states(), states(sim.Unreduced()); !maps.Equal(reduced, full) || len(full) < 10 {
		t.Errorf("reduced: %v\nunreduced: %v", reduced, full)
	}
}
