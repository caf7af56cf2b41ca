package sim_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAPauseEndsNoCallAndACrashIsNoticed(t *testing.T) {
	for _, silence := range []time.Duration{0, time.Minute} {
		sim.Run(t, func(w *sim.World) {
			timing, pause := rpc.Timing(rpc.Timings{Silence: silence}), cmp.Or(silence, 7*time.Second)
			var ended time.Time
			server := w.Node("server", func(n *sim.Node) {
				testsvc.RegisterProbe(n.RPC(timing), testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
					return nil, loop.Sleep(ctx, time.Hour)
				}}, rpc.OnLoop)
			})
			client := w.Node("client", func(n *sim.Node) {
				n.RPC(timing).Go(func(ctx context.Context) {
					_, _ = testsvc.NewProbeClient(n.RPC().Peer("server")).Echo(ctx, nil)
					ended = time.Now()
				})
			})
			for _, fault := range [][2]func(){
				{server.Pause, server.Resume},
				{client.Pause, client.Resume},
				{func() { w.Partition(server) }, w.Heal},
				{func() { w.Cut(server, client) }, w.Heal},
			} {
				w.Sleep(time.Second)
				fault[0]()
				w.Sleep(pause - time.Millisecond)
				fault[1]()
			}
			w.Sleep(time.Second)
			crashed := time.Now()
			server.Crash()
			if w.Sleep(pause + 3*time.Second); !ended.After(crashed) {
				w.Fatalf("the server crashed at %v, and the call ended at %v", crashed, ended)
			}
		}, sim.Seeds(30))
	}
}

func TestADialWaitsAsLongAsItIsTold(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("server", nil).Crash()
		client := w.Node("client", func(n *sim.Node) { n.RPC(rpc.Timing(rpc.Timings{Dial: 20 * time.Second})) })
		client.Go(func(ctx context.Context, node *rpc.Node) error {
			began := time.Now()
			_, err := testsvc.NewProbeClient(node.Peer("server")).Echo(ctx, nil)
			if took := time.Since(began).Round(time.Second); took != 20*time.Second {
				w.Fatalf("after %v: %v", took, err)
			}
			return nil
		})
	}, sim.Seeds(3))
}

// A crashed node is silent, so a restart finds its peer in a dial or between two.
func TestAPeerThatDialsInIsCalledAtOnce(t *testing.T) {
	for _, addr := range []string{"b", "b:7000", "b@b:7000"} {
		sim.Run(t, func(w *sim.World) {
			var took time.Duration
			b := w.Node("b", func(n *sim.Node) { testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{}, rpc.OnLoop) })
			b.Crash()
			w.Node("a", func(n *sim.Node) {
				peer := n.RPC().Peer(addr)
				peer.KeepConnected()
				testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
					began := time.Now()
					defer func() { took = time.Since(began) }()
					return testsvc.NewProbeClient(peer).Echo(ctx, nil)
				}}, rpc.OnLoop)
			})
			w.Sleep(time.Duration(30_000+w.Choose(10_000)) * time.Millisecond)
			b.Restart()
			b.Go(func(ctx context.Context, node *rpc.Node) error {
				_, err := testsvc.NewProbeClient(node.Peer("a")).Echo(ctx, nil)
				if took > 200*time.Millisecond {
					w.Fatalf("a's call to %s took %v", addr, took)
				}
				return err
			})
		}, sim.Seeds(200))
	}
}
