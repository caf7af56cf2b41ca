package conformance_test

import (
	"context"
	"flag"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/pubsubmodel/conformance"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

var sample = flag.Int("sample", 10, "how many tests of each case to run, or 0 for all")

func testsOf(t *testing.T, c conformance.Case, most int) []conformance.Test {
	t.Helper()
	tests, err := c.Tests(most)
	if err != nil {
		t.Fatal(err)
	}
	return tests
}

// simulate gives check an embedded dispatcher with the parameters of c, on the
// subscribers' node.
func simulate(t *testing.T, c conformance.Case, check func(context.Context, conformance.Backend) error) {
	t.Helper()
	sim.Run(t, func(w *sim.World) {
		var dispatcher *pubsub.Dispatcher
		if c.Semantics.IdleTime > 0 {
			w.SetLink(sim.Link{Latency: 100 * time.Microsecond})
		}
		hub := w.Node("hub", func(n *sim.Node) {
			var err error
			if dispatcher, err = pubsub.Serve(n.RPC(), c.Semantics, pubsub.Limit(pubsub.Limits{Backlog: c.Backlog})); err != nil {
				w.Fatalf("%v", err)
			}
		})
		w.Node("subscribers", func(n *sim.Node) {
			n.Go(func(ctx context.Context, node *rpc.Node) error {
				return check(ctx, conformance.Backend{
					Connect: func(ctx context.Context, component string) (*pubsub.Client, error) {
						if component == conformance.Publisher {
							return dispatcher.Connect(ctx, component)
						}
						return pubsub.Connect(ctx, node, "hub", component)
					},
					Break: func(string) error {
						w.Break(hub, n)
						return nil
					},
					Cut: func(string) (func(), error) {
						w.Partition(n)
						w.Break(hub, n)
						return w.Heal, nil
					},
					Members: dispatcher.Members,
				})
			})
		})
	}, sim.Seeds(1), sim.Recheck(0))
}

func TestTheEmbeddedDispatcherConformsInTheSimulator(t *testing.T) {
	for _, c := range conformance.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			tests := testsOf(t, c, *sample)
			for _, test := range tests {
				if simulate(t, c, test.Run); t.Failed() {
					return
				}
			}
			coverage := tests[0].Coverage()
			t.Logf("%d tests covered %d of %d transitions", len(tests), coverage.Covered, coverage.Transitions)
			if len(coverage.Inconclusive) > 0 {
				t.Error(coverage)
			}
		})
	}
}
