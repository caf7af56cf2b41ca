package history_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/runtime/sim/history"
)

// t stands for the test's own, which an example does not get.
var t *testing.T

func TestExample(own *testing.T) {
	t = own
	Example()
}

// A server hands out tickets in order, whatever the network does.
func Example() {
	tickets := history.Model[int, string, string]{
		Step: func(last int, _ string) (int, string) { return last + 1, strconv.Itoa(last + 1) },
	}
	sim.Run(t, func(w *sim.World) {
		w.Node("server", func(n *sim.Node) {
			last := 0
			take := func(context.Context, []byte) ([]byte, error) { last++; return []byte(strconv.Itoa(last)), nil }
			testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: take}, rpc.OnLoop)
		})
		h := history.New(w, tickets)
		for _, name := range []string{"alice", "bob"} {
			w.Client(name, func(ctx context.Context, node *rpc.Node) error {
				for range 3 {
					op := h.Call("take")
					ticket, err := testsvc.NewProbeClient(node.Peer("server")).Echo(ctx, nil)
					op.Return(string(ticket), err)
				}
				return nil
			})
		}
		w.Chaos(sim.NetworkFaults)
	}, sim.Seeds(100))
}
