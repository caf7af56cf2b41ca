package sim_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

var few = sim.Seeds(20)

type handler = func(ctx context.Context, data []byte) ([]byte, error)

// serve adds a node that echoes, or else answers with h.
func serve(w *sim.World, name string, mode rpc.Mode, h handler) *sim.Node {
	return w.Node(name, func(n *sim.Node) { testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: h}, mode) })
}

func probe(node *rpc.Node, addr string) *testsvc.ProbeClient {
	return testsvc.NewProbeClient(node.Peer(addr))
}

func echo(ctx context.Context, node *rpc.Node, addr string) error {
	_, err := probe(node, addr).Echo(ctx, []byte("hello"))
	return err
}

func calling(addr string) func(context.Context, *rpc.Node) error {
	return func(ctx context.Context, node *rpc.Node) error { return echo(ctx, node, addr) }
}

// A pair is a client with a connection to a server that echoes.
type pair struct {
	*sim.World
	client, server *sim.Node
	served         int
}

func withPair(t *testing.T, script func(p *pair)) {
	t.Helper()
	sim.Run(t, func(w *sim.World) {
		p := &pair{World: w}
		p.server = serve(w, "server", rpc.OnLoop, func(context.Context, []byte) ([]byte, error) {
			p.served++
			return nil, nil
		})
		p.client = w.Client("client", calling("server"))
		w.Wait()
		p.served = 0
		script(p)
	}, few)
}

// An outcome is filled in when its call ends.
type outcome struct {
	took time.Duration
	err  error
}

func (p *pair) start(data []byte) *outcome {
	o, began := new(outcome), time.Now()
	p.client.Go(func(ctx context.Context, node *rpc.Node) error {
		_, o.err = probe(node, "server").Echo(ctx, data)
		o.took = time.Since(began)
		return nil
	})
	return o
}

func (p *pair) call() *outcome {
	o := p.start(nil)
	p.Wait()
	return o
}

func mustFail(t *testing.T, body func(*sim.World), options ...sim.Option) *sim.Failure {
	t.Helper()
	return sim.Run(t, body, append(options, sim.MustFail())...).Failure
}

func wantText(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}
