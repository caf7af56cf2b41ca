package reflection_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestReflectionRunsInTheSimulator(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("server", func(n *sim.Node) { testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{}, rpc.OnLoop) })
		w.Client("tool", func(ctx context.Context, node *rpc.Node) error {
			_, method, err := reflection.Find(ctx, node.Peer("server"), "probe.read")
			if err == nil && (method.FullName() != "testsvc.Probe/Read" || !method.Idempotent) {
				err = fmt.Errorf("found %+v", method)
			}
			return err
		})
	})
}
