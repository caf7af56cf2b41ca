// A search runs one thread at a time, so the race detector would only slow it down.
//go:build !race

package sim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// members adds clients that join one application, and then do some work.
func members(w *sim.World, names []string, work func(ctx context.Context, self int, app *cluster.App) error) {
	for i, name := range names {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			app, err := cluster.Join(ctx, node, "shop", cluster.Fixed(names...))
			if err != nil {
				return err
			}
			return work(ctx, i, app)
		})
	}
}

func TestQuietHandshakesHideNothingThatSeedsSee(t *testing.T) {
	// One member leaves at once, so the other may or may not get to see it.
	watch := func(states map[string]bool) func(*sim.World) func() string {
		return func(w *sim.World) func() string {
			var seen [2]string
			members(w, []string{"a", "b"}, func(ctx context.Context, self int, app *cluster.App) error {
				if seen[self] = fmt.Sprint("joined with ", len(app.Members())); self == 1 {
					return app.Leave(ctx)
				}
				app.OnChange(func(e cluster.Event) {
					if e.Member.Addr == "b" {
						seen[self] += fmt.Sprint(", left: ", e.Left)
					}
				})
				return nil
			})
			state := func() string { return fmt.Sprint(seen) }
			w.Invariant("noted", func() error { states[state()] = true; return nil })
			return state
		}
	}
	explored, sampled := map[string]bool{}, map[string]bool{}
	_, report := outcomes(t, sim.Explore, watch(explored), sim.MaxPreemptions(0))
	outcomes(t, sim.Run, watch(sampled), sim.Seeds(300))
	for state := range sampled {
		if !explored[state] {
			t.Errorf("a seed reached %s, and the search did not", state)
		}
	}
	if report.States > 20_000 || len(sampled) < 8 {
		t.Errorf("the search took %d states, and the seeds saw %v", report.States, sampled)
	}
}

func TestAFailureDoesNotWaitForTheShortest(t *testing.T) {
	runs := 0
	sim.Explore(t, func(w *sim.World) {
		runs++
		members(w, []string{"a", "b", "c"}, func(ctx context.Context, _ int, app *cluster.App) error {
			return errors.Join(app.Await(ctx, 3), errors.New("wrong"))
		})
	}, sim.MustFail())
	if runs > 1000 {
		t.Errorf("it took %d runs", runs)
	}
}
