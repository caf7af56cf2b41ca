package sim_test

import (
	"context"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAHandlerMayWaitAndThenLeaveAFiberRunning(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		serve(w, "other", rpc.OnLoop, nil)
		w.Node("server", func(n *sim.Node) {
			testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
				_, err := loop.Park(ctx, func(resume func(int, error)) {
					n.RPC().Go(func(ctx context.Context) {
						resume(0, loop.Sleep(ctx, time.Millisecond))
						_ = loop.Sleep(ctx, time.Second)
					})
				})
				return nil, err
			}}, rpc.OnLoop)
		})
		w.Client("client", calling("server"))
	}, few, sim.Watchdog(time.Second))
}
