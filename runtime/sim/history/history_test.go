package history_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/runtime/sim/history"
)

type kvHistory = history.History[history.Access, string]

var errLost = errors.New("lost")

func put(h *kvHistory, key, value string) { h.Call(history.Put(key, value)).Return("", nil) }
func get(h *kvHistory, key, value string) { h.Call(history.Get(key)).Return(value, nil) }

func withKV(script func(*sim.World, *kvHistory)) func(*sim.World) {
	return func(w *sim.World) { script(w, history.New(w, history.KV())) }
}

func mustFail(t *testing.T, body func(*sim.World)) *sim.Failure {
	t.Helper()
	return sim.Run(t, body, sim.MustFail(), sim.Seeds(1)).Failure
}

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestAFailureNamesOnlyTheOperationsInConflict(t *testing.T) {
	f := mustFail(t, withKV(func(_ *sim.World, h *kvHistory) {
		for i := range 150 {
			put(h, "x", fmt.Sprint(i))
			get(h, "x", fmt.Sprint(i))
			put(h, "other", "1")
			if i == 100 {
				get(h, "x", "40")
			}
		}
	}))
	wantText(t, f.Message, `the history of "x" is not linearizable`)
	// The first two show that 40 had been written, and then replaced.
	wantText(t, f.Detail, `(test): Get("x") returns "40"`, `(test): Put("x", "41")`)
	if got := strings.Count(f.Detail, " returns "); got != 3 {
		t.Errorf("%d operations in:\n%s", got, f.Detail)
	}
	wantText(t, f.Trace, `calls Put("x", "0")`, "FAIL: the history of")
}

func TestAnUnknownOutcomeTakesEffectAtAnyLaterTimeOrNever(t *testing.T) {
	for name, write := range map[string]func(*sim.World, *kvHistory){
		"error": func(_ *sim.World, h *kvHistory) { h.Call(history.Put("x", "1")).Return("", errLost) },
		"crash": func(w *sim.World, h *kvHistory) {
			caller := w.Client("caller", func(context.Context, *rpc.Node) error {
				op := h.Call(history.Put("x", "1"))
				defer op.Return("", nil) // runs only after the run, and does not count
				w.Sleep(time.Hour)
				return nil
			})
			w.Sleep(time.Second)
			caller.Crash()
		},
	} {
		t.Run(name, func(t *testing.T) {
			reading := func(values ...string) func(*sim.World) {
				return withKV(func(w *sim.World, h *kvHistory) {
					write(w, h)
					for _, value := range values {
						get(h, "x", value)
					}
				})
			}
			sim.Run(t, reading("", ""), sim.Seeds(1))
			sim.Run(t, reading("", "1"), sim.Seeds(1))
			wantText(t, mustFail(t, reading("1", "")).Detail, `Get("x") returns "1"`, `Get("x") returns ""`)
		})
	}
}

func TestWhatHadNoEffectCannotBeRead(t *testing.T) {
	f := mustFail(t, withKV(func(_ *sim.World, h *kvHistory) {
		h.Call(history.Put("x", "1")).Discard()
		get(h, "x", "1")
	}))
	wantText(t, f.Detail, "explains this result", `Get("x") returns "1"`)

	f = mustFail(t, withKV(func(w *sim.World, h *kvHistory) {
		w.Client("alice", func(ctx context.Context, node *rpc.Node) error {
			op := h.Call(history.Put("x", "1"))
			_, err := testsvc.NewProbeClient(node.Peer("nobody")).Echo(ctx, nil)
			op.Return("", err)
			get(h, "x", "1")
			return nil
		})
	}))
	wantText(t, f.Detail, `alice: Get("x") returns "1"`)
}

func TestGoroutinesMayRecord(t *testing.T) {
	sim.Run(t, withKV(func(_ *sim.World, h *kvHistory) {
		var group sync.WaitGroup
		for i := range 4 {
			group.Go(func() {
				put(h, fmt.Sprint(i), "1")
				get(h, fmt.Sprint(i), "1")
			})
		}
		group.Wait()
	}), sim.Seeds(1), sim.Recheck(0))
}

func TestManyUnknownWritesAreEasy(t *testing.T) {
	f := mustFail(t, withKV(func(_ *sim.World, h *kvHistory) {
		for i := range 100 {
			h.Call(history.Put("x", fmt.Sprint(i))).Return("", errLost)
			h.Call(history.Get("x")).Return("", errLost)
		}
		get(h, "x", "7")
		get(h, "x", "")
	}))
	wantText(t, f.Message, "not linearizable")
}

var sum = history.Model[int, int, int]{Step: func(total, n int) (int, int) { return total + n, total + n }, MaxSteps: 10_000}

func TestAHistoryThatIsTooHardFails(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		h := history.New(w, sum)
		for i := range 40 {
			h.Call(2 * i)
		}
		h.Call(0).Return(1, nil)
	})
	wantText(t, f.Message, "too hard to check in 10000 steps", "41 operations, 40 of them", "MaxSteps")
}

func TestAConflictThatIsHardToNarrowIsStillShort(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		h := history.New(w, sum)
		for i := range 200 {
			h.Call(1).Return(i+1, nil)
		}
		h.Call(1).Return(202, nil)
	})
	wantText(t, f.Detail, "earlier operations, which may play a part", "1 returns 200\n", "1 returns 202\n")
	if strings.Count(f.Detail, "\n") > 10 {
		t.Error(f.Detail)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for want, body := range map[string]func(*sim.World){
		"needs a Step": func(w *sim.World) { history.New(w, history.Model[int, int, int]{}) },
		"has ended twice": func(w *sim.World) {
			op := history.New(w, sum).Call(1)
			op.Return(0, errLost)
			op.Return(1, nil)
		},
		"panic in a history's Model: runtime error: integer divide by zero": func(w *sim.World) {
			history.New(w, history.Model[int, int, int]{Step: func(a, b int) (int, int) { return a / b, 0 }}).Call(0).Return(0, nil)
		},
		"panic in a history's Model: no key": func(w *sim.World) {
			history.New(w, history.Model[int, int, int]{Step: sum.Step, Key: func(int) string { panic("no key") }}).Call(0)
		},
	} {
		wantText(t, mustFail(t, body).Message, want)
	}
}

// The cache is stale only if the read falls between the write's return and the refresh.
func TestExploreFindsAStaleRead(t *testing.T) {
	report := sim.Explore(t, withKV(func(w *sim.World, h *kvHistory) {
		cached := ""
		w.Client("writer", func(context.Context, *rpc.Node) error {
			put(h, "x", "1")
			w.Sleep(0)
			w.Tick()
			cached = "1"
			return nil
		})
		w.Client("reader", func(context.Context, *rpc.Node) error {
			get(h, "x", cached)
			return nil
		})
	}), sim.MustFail())
	wantText(t, report.Failure.Detail, `writer: Put("x", "1")`, `reader: Get("x") returns ""`)
}
