package sim_test

import (
	"context"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAThrottleDelaysNothingBeyondItsEnd(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("server", func(n *sim.Node) { testsvc.RegisterOther(n.RPC(), testsvc.Funcs{}, rpc.OnLoop) })
		done := false
		w.Client("client", func(ctx context.Context, node *rpc.Node) (err error) {
			for i := 0; i < 3 && err == nil; i++ {
				_, err = testsvc.NewOtherClient(node.Peer("server")).Echo(ctx, make([]byte, 100<<10))
			}
			done = true
			return nil // enough delays in a row break the connection
		})
		w.Chaos(sim.Delays)
		w.Sleep(200 * time.Millisecond)
		w.Calm()
		if !w.Until(2*time.Second, func() bool { return done }) {
			w.Errorf("the calls are still held up")
		}
	}, sim.Seeds(100))
}
