package sim_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func explode() { panic("boom") }

func TestEveryPanicFailsTheRun(t *testing.T) {
	handler := func(context.Context, []byte) ([]byte, error) { explode(); return nil, nil }
	for name, body := range map[string]func(*sim.World){
		"the test":  func(*sim.World) { explode() },
		"boot":      func(w *sim.World) { w.Node("a", func(*sim.Node) { explode() }) },
		"invariant": func(w *sim.World) { w.Invariant("i", func() error { explode(); return nil }) },
		"fiber":     func(w *sim.World) { w.Node("a", nil).RPC().Go(func(context.Context) { explode() }) },
		"own loop":  func(w *sim.World) { loop.New().Go(func(context.Context) { explode() }) },
		"Do": func(w *sim.World) {
			_ = w.Node("a", nil).RPC().Do(context.Background(), func(context.Context) error { explode(); return nil })
		},
		"handler":          func(w *sim.World) { serve(w, "a", rpc.OnLoop, handler).Go(calling("a")) },
		"parallel handler": func(w *sim.World) { serve(w, "a", rpc.Parallel, handler).Go(calling("a")) },
		"CrashOnPanic": func(w *sim.World) {
			w.Node("a", func(n *sim.Node) {
				testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: handler}, rpc.OnLoop, rpc.CrashOnPanic())
			}).Go(calling("a"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := mustFail(t, body)
			wantText(t, f.Message, "panic in", "boom")
			wantText(t, f.Detail, "sim_test.explode", "failure_test.go:")
		})
	}
	f := mustFail(t, func(w *sim.World) {
		w.Client("a", func(context.Context, *rpc.Node) error { runtime.Goexit(); return nil })
	})
	wantText(t, f.Message, "Goexit")
}

func awaitForever(ctx context.Context, _ []byte) ([]byte, error) {
	never, _ := loop.NewFuture[[]byte]()
	return never.Await(ctx)
}

func TestADeadlockListsWhoWaitsForWhat(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		serve(w, "server", rpc.OnLoop, awaitForever)
		serve(w, "raw", rpc.Parallel, func(ctx context.Context, _ []byte) ([]byte, error) { <-ctx.Done(); return nil, nil })
		w.Client("alice", calling("server"))
		w.Client("bob", calling("raw"))
	})
	wantText(t, f.Message, "deadlock")
	wantText(t, f.Detail, "server waits for a future\n", "sim_test.awaitForever", "alice waits for the reply to testsvc.Probe/Echo\n",
		"sim_test.echo", "raw waits for chan receive")
}

func TestARunThatGoesOnForEverFails(t *testing.T) {
	spin := func(pause time.Duration) func(*sim.World) {
		return func(w *sim.World) {
			w.Client("a", func(ctx context.Context, _ *rpc.Node) error {
				for loop.Sleep(ctx, pause) == nil {
				}
				return nil
			})
		}
	}
	wantText(t, mustFail(t, spin(time.Second)).Message, "has not ended after 10m0s")
	wantText(t, mustFail(t, spin(0), sim.Livelock(1000)).Message, "livelock")
}

func TestEventually(t *testing.T) {
	body := func(within time.Duration) func(*sim.World) {
		return func(w *sim.World) {
			state := "early"
			w.Node("a", nil).RPC().Go(func(ctx context.Context) {
				for _, state = range []string{"early", "briefly", "between", "late"} {
					_ = loop.Sleep(ctx, 10*time.Minute)
				}
			})
			reaches := func(want string) func() error {
				return func() error {
					if state != want {
						return errors.New("it is " + state)
					}
					return nil
				}
			}
			w.Eventually("late", within, reaches("late"))
			w.Eventually("briefly", time.Hour, reaches("briefly"))
		}
	}
	sim.Run(t, body(31*time.Minute), few)
	wantText(t, mustFail(t, body(29*time.Minute)).Message, `"late" did not come true within 29m0s: it is between`)
}

func TestMistakesInTheTestAreNamed(t *testing.T) {
	for want, body := range map[string]func(*sim.World){
		"without a port":      func(w *sim.World) { w.Node("a:7000", nil) },
		`called "a" already`:  func(w *sim.World) { w.Node("a", nil); w.Node("a", nil) },
		"too late for option": func(w *sim.World) { serve(w, "a", rpc.OnLoop, nil).RPC(rpc.Advertise("b")) },
		"negative":            func(w *sim.World) { w.SetLink(sim.Link{Latency: -1}) },
		"at least one node":   func(w *sim.World) { w.Partition() },
		"nothing to choose":   func(w *sim.World) { w.Choose(0) },
	} {
		f := mustFail(t, body)
		wantText(t, f.Message, want)
		wantText(t, f.Detail, "failure_test.go:")
	}
}

func TestTheTraceShowsEveryKindOfMessage(t *testing.T) {
	const hostile = "<script>&\"\x00\x1b[2J\n]]>"
	f := mustFail(t, func(w *sim.World) {
		w.SetLink(sim.Link{Latency: time.Millisecond})
		server := serve(w, "<b>&", rpc.OnLoop, func(_ context.Context, data []byte) ([]byte, error) {
			if string(data) == hostile {
				return nil, errors.New(hostile)
			}
			return data, nil
		})
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			c := probe(node, "<b>&")
			_, _ = c.Echo(ctx, []byte(hostile))
			_, _ = c.Echo(ctx, make([]byte, 100_000))
			_ = c.Note(ctx, []byte("note"))
			for _, err := range c.Chat(ctx, func(yield func([]byte, error) bool) { yield([]byte("ping"), nil) }) {
				if err != nil {
					w.Fatalf("%v", err)
				}
			}
			_, _ = testsvc.NewProbeClient(rpc.With(node.Peer("<b>&"), rpc.Compress())).Echo(ctx, make([]byte, 1000))
			w.Logf("%s", hostile)
			server.Crash()
			_ = c.Note(ctx, []byte("lost"))
			return errors.Join(node.Flush(ctx), errors.New(hostile))
		})
	})
	wantText(t, f.Trace, "client  -> <b>&  Probe.Echo #1 {data:\"<script>", "Probe.Echo #1 fails: ", "Probe.Echo #2 (100004 bytes)",
		"Probe.Echo #2 returns (100004 bytes)", `Probe.Note #3 {data:"note"}`, `Probe.Chat #4 item {`, "Probe.Chat #4 end of items",
		"Probe.Echo #5 (1003 bytes, compressed to ", "Probe.Echo #5 returns (1003 bytes, compressed to ",
		"** crash", "no recent network activity", "one-way call was not acknowledged", "FAIL: client: ")
	if strings.ContainsAny(f.Trace, "\x00\x1b") || strings.Contains(f.Trace, "\n]]>") {
		t.Errorf("control characters in %q", f.Trace)
	}
	wantText(t, f.Trace, `{data:"lost"} (lost)`)
	if strings.ContainsAny(f.Diagram, "\x00\x1b") || strings.Contains(f.Diagram, "<script>&") || strings.Contains(f.Diagram, "<b>") {
		t.Errorf("the run's text is not escaped in %q", f.Diagram)
	}
}

// The tests below fail on purpose, so each runs in a process of its own.

const childVariable = "SIM_TEST_CHILD"

// failInChild runs test in a child process, and returns a way to run it again.
func failInChild(t *testing.T, test func()) (output string, again func(args ...string) string) {
	if os.Getenv(childVariable) != "" {
		test()
		return "", nil
	}
	out := t.TempDir()
	again = func(args ...string) string {
		child := exec.Command(os.Args[0], append([]string{"-test.run=^" + t.Name() + "$", "-sim.out=" + out}, args...)...)
		child.Env = append(os.Environ(), childVariable+"=1")
		output, err := child.CombinedOutput()
		if err == nil {
			t.Fatalf("it passed:\n%s", output)
		}
		return regexp.MustCompile(`\(\d+\.\d+s\)`).ReplaceAllString(string(output), "")
	}
	return again(), again
}

func TestThePrintedCommandReplaysTheFailure(t *testing.T) {
	body := func(w *sim.World) {
		serve(w, "server", rpc.OnLoop, nil)
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			return errors.Join(echo(ctx, node, "server"), echo(ctx, node, "server"))
		})
		w.Chaos(sim.AllFaults)
	}
	for name, run := range map[string]func(*testing.T, func(*sim.World), ...sim.Option) sim.Report{"Run": sim.Run, "Explore": sim.Explore} {
		t.Run(name, func(t *testing.T) {
			first, again := failInChild(t, func() {
				// With workers, the first output would have a line about them that the replay's lacks.
				run(t, func(*sim.World) {}, sim.OneProcess())
				run(t, body, sim.OneProcess())
			})
			if again == nil {
				return
			}
			command := regexp.MustCompile(`Replay:  go (?:tool rpcgen )?test (?:-\S+ )*\S+/runtime/sim -run '(\S+)' (\S+)`).FindStringSubmatch(first)
			diagram := regexp.MustCompile(`Diagram: (.*)`).FindStringSubmatch(first)
			if command == nil || diagram == nil {
				t.Fatal(first)
			}
			file, _ := os.ReadFile(strings.TrimSuffix(diagram[1], ".html") + ".txt")
			if !regexp.MustCompile(`^Test.*, (seed \d+|an explored run) fails: (?s:.*)\nFaults:  .*\nReplay:  go (tool rpcgen )?test .*\n\n +step`).Match(file) {
				t.Errorf("the trace's file has:\n%s", file)
			}
			if err := os.Remove(diagram[1]); err != nil {
				t.Error(err)
			}
			if second := again("-test.run="+command[1], command[2]); second != first {
				t.Errorf("first:\n%s\nreplayed:\n%s", first, second)
			}
			wantText(t, again("-sim.replay=seven"), "names no run")
		})
	}
}

func TestFailingTheOuterTStillGivesTheSeed(t *testing.T) {
	output, again := failInChild(t, func() {
		sim.Run(t, func(w *sim.World) {
			w.Client("a", func(context.Context, *rpc.Node) error {
				if w.Seed() == 3 {
					t.Fatal("wrong answer")
				}
				return nil
			})
		})
	})
	if again != nil {
		wantText(t, output, "wrong answer", "seed 3 fails", "-sim.replay=3")
	}
}

func TestTheWatchdogReportsAMutexHeldAcrossAWait(t *testing.T) {
	needPlain(t)
	output, again := failInChild(t, func() {
		sim.Run(t, func(w *sim.World) {
			var mu sync.Mutex
			for _, name := range []string{"a", "b"} {
				w.Client(name, func(ctx context.Context, _ *rpc.Node) error {
					mu.Lock()
					defer mu.Unlock()
					return loop.Sleep(ctx, time.Second)
				})
			}
		}, sim.Watchdog(2*time.Second))
	})
	if again != nil {
		wantText(t, output, "seed 1 fails: the run has hung", "holding up the run (sync.Mutex.Lock)", "loop.Sleep", "-sim.replay=1")
	}
}
