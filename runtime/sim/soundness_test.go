package sim_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestExploreDoesNotPassWhatItsReductionsHide(t *testing.T) {
	for _, loser := range []string{"a", "b"} {
		bodies := map[string]func(*sim.World){
			"shared memory": func(w *sim.World) {
				last := ""
				for _, name := range []string{"a", "b"} {
					w.Client(name, func(context.Context, *rpc.Node) error { last = name; return nil })
				}
				if w.Wait(); last == loser {
					w.Errorf("%s came last", last)
				}
			},
			"a key that leaves something out": func(w *sim.World) {
				log := recorder(w, "s", rpc.OnLoop)
				sender(w, "a", "s", "a")
				sender(w, "b", "s", "b")
				w.StateKey(func() string { return "" })
				w.Eventually("the other came last", 0, func() error {
					if (*log)[1:] == loser {
						return errors.New(loser + " came last")
					}
					return nil
				})
			},
		}
		for name, body := range bodies {
			t.Run(name, func(t *testing.T) {
				f := sim.Explore(t, body, sim.MustFail()).Failure
				wantText(t, f.Message, loser+" came last")
				wantText(t, f.Trace, "FAIL")
			})
		}
	}
}

func TestExploreDoesNotFinishWhatItCannotOrder(t *testing.T) {
	for name, work := range map[string]func(*sim.World){
		"Rand":       func(w *sim.World) { w.Rand().IntN(10) },
		"time.Sleep": func(*sim.World) { time.Sleep(time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			report := sim.Explore(t, func(w *sim.World) {
				w.Client("a", func(context.Context, *rpc.Node) error { work(w); return nil })
			}, sim.AllowUnfinished())
			if report.Finished {
				t.Error("it claims to have tried everything")
			}
		})
	}
}

func TestADialIsRefusedAtOnceOnlyByANodeWithPower(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("deaf", nil)
		serve(w, "dead", rpc.OnLoop, nil).Crash()
		for i, addr := range []string{"deaf", "dead"} {
			want := time.Duration(i) * 5 * time.Second
			w.Client("to-"+addr, func(ctx context.Context, node *rpc.Node) error {
				began := time.Now()
				err := echo(ctx, node, addr)
				if took := time.Since(began); !rpc.NotExecuted(err) || took < want || took > want+100*time.Millisecond {
					w.Errorf("the call to %s ended after %v with %v", addr, took, err)
				}
				return nil
			})
		}
	}, few)
}
