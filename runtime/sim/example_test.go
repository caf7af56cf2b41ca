package sim_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// t stands for the test's own, which an example does not get.
var t *testing.T

func TestExamples(own *testing.T) {
	t = own
	ExampleRun()
	ExampleExplore()
}

// A client that retries gets its answer, whatever goes wrong.
func ExampleRun() {
	sim.Run(t, func(w *sim.World) {
		w.Node("server", func(n *sim.Node) {
			testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{}, rpc.OnLoop)
		})
		w.Client("alice", func(ctx context.Context, node *rpc.Node) error {
			client := testsvc.NewProbeClient(node.Peer("server"))
			for {
				if _, err := client.Read(ctx, []byte("hello")); err == nil {
					return nil
				}
				if err := loop.Sleep(ctx, time.Second); err != nil {
					return err
				}
			}
		})
		w.Chaos(sim.AllFaults)
	})
}

// Wherever a connection breaks, a call runs at most once.
func ExampleExplore() {
	sim.Explore(t, func(w *sim.World) {
		runs := 0
		count := func(context.Context, []byte) ([]byte, error) { runs++; return nil, nil }
		w.Node("server", func(n *sim.Node) {
			testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: count}, rpc.OnLoop)
		})
		w.Client("alice", func(ctx context.Context, node *rpc.Node) error {
			client := testsvc.NewProbeClient(node.Peer("server"))
			if _, err := client.Echo(ctx, nil); rpc.NotExecuted(err) {
				_, _ = client.Echo(ctx, nil)
			}
			return nil
		})
		w.Chaos(sim.Breaks)
		w.Invariant("at most once", func() error {
			if runs > 1 {
				return errors.New("it ran again")
			}
			return nil
		})
	}, sim.MaxFaults(2))
}
