package otelrpc_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rpcgen/rpcgen/contrib/otelrpc"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestEverySpanEndsUnderFaults(t *testing.T) {
	const calls = 5
	sim.Run(t, func(w *sim.World) {
		spans := tracetest.NewSpanRecorder()
		option := otelrpc.Instrument(otelrpc.TracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
		for _, name := range []string{"a", "b"} {
			w.Node(name, func(n *sim.Node) {
				testsvc.RegisterProbe(n.RPC(option), testsvc.Funcs{Call: sleepFor(5 * time.Millisecond)}, rpc.OnLoop)
			})
		}
		w.Client("client", func(ctx context.Context, _ *rpc.Node) error {
			node, err := rpc.NewNode(rpc.NewKey(), option)
			if err != nil {
				return err
			}
			probe := testsvc.NewProbeClient(rpc.With(node.Group("a", "b"), rpc.Hedge(time.Millisecond), rpc.Timeout(time.Second)))
			for range calls {
				_, _ = probe.Read(ctx, nil) // faults may fail it
			}
			if err := loop.Sleep(ctx, time.Minute); err != nil {
				return err
			}
			if started, ended := len(spans.Started()), len(spans.Ended()); started != ended || ended < calls {
				return fmt.Errorf("%d spans started and %d ended", started, ended)
			}
			return nil
		})
		w.Chaos(sim.NetworkFaults)
	}, sim.Seeds(30))
}
