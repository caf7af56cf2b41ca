package conformance_test

import (
	"cmp"
	"context"
	"flag"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/conformance"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

var sample = flag.Int("sample", 6, "how many tests of each case to run, or 0 for all")

func testsOf(t *testing.T, c conformance.Case, most int) []conformance.Test {
	t.Helper()
	tests, err := c.Tests(most)
	if err != nil {
		t.Fatal(err)
	}
	return tests
}

func serve(node *rpc.Node, c conformance.Case) (*pubsub.Dispatcher, error) {
	return pubsub.Serve(node, c.Semantics, pubsub.Limit(pubsub.Limits{Backlog: c.Backlog}))
}

// backend has the publisher on the dispatcher's node, out of reach of faults.
func backend(dispatcher *pubsub.Dispatcher, subscribers *rpc.Node, addr string) conformance.Backend {
	return conformance.Backend{
		Connect: func(ctx context.Context, component string) (*pubsub.Client, error) {
			if component == conformance.Publisher {
				return dispatcher.Connect(ctx, component)
			}
			return pubsub.Connect(ctx, subscribers, addr, component)
		},
		Members: dispatcher.Members,
	}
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
			if dispatcher, err = serve(n.RPC(), c); err != nil {
				w.Fatalf("%v", err)
			}
		})
		w.Node("subscribers", func(n *sim.Node) {
			n.Go(func(ctx context.Context, node *rpc.Node) error {
				b := backend(dispatcher, node, "hub")
				b.Break = func(string) error {
					w.Break(hub, n)
					return nil
				}
				b.Cut = func(string) (func(), error) {
					w.Partition(n)
					w.Break(hub, n)
					return w.Heal, nil
				}
				return check(ctx, b)
			})
		})
	}, sim.Seeds(1), sim.Recheck(0))
}

func TestTheEmbeddedDispatcherConformsInTheSimulator(t *testing.T) {
	t.Parallel()
	for _, c := range conformance.Cases() {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			tests := testsOf(t, c, *sample)
			for _, test := range tests {
				if simulate(t, c, test.Run); t.Failed() {
					return
				}
			}
			conformance.Conclude(t, tests)
		})
	}
}

func newNode(t *testing.T, key *rpc.Key) *rpc.Node {
	t.Helper()
	node, err := rpc.NewNode(key, rpc.OverQUIC(), rpc.Logger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	return node
}

func onSockets(t *testing.T, c conformance.Case) conformance.Backend {
	key := rpc.NewKey()
	hub, subscribers := newNode(t, key), newNode(t, key)
	dispatcher, err := serve(hub, c)
	if err = cmp.Or(err, hub.Listen("127.0.0.1:0")); err != nil {
		t.Fatal(err)
	}
	b := backend(dispatcher, subscribers, hub.Addr())
	b.Node = subscribers
	b.Break = func(string) error {
		subscribers.Peer(hub.Addr()).Disconnect()
		return nil
	}
	return b
}

func TestTheEmbeddedDispatcherConformsOverQUIC(t *testing.T) {
	t.Parallel()
	var running sync.WaitGroup
	for _, c := range conformance.Cases() {
		run := func() { conformance.Run(t, c, (*sample+9)/10, onSockets) }
		if c.Sleeps() {
			running.Go(run)
		} else if !c.NeedsCut {
			run()
		}
	}
	running.Wait()
}
