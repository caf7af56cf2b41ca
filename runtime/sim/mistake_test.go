package sim_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestACheckThatWaitsIsNamed(t *testing.T) {
	for name, wait := range map[string]func(*sim.World, *sim.Node){
		"a call":     func(_ *sim.World, n *sim.Node) { _ = echo(context.Background(), n.RPC(), "s") },
		"Sleep":      func(w *sim.World, _ *sim.Node) { w.Sleep(time.Second) },
		"time.Sleep": func(*sim.World, *sim.Node) { time.Sleep(time.Second) },
	} {
		for _, run := range []runner{sim.Run, sim.Explore} {
			t.Run(name, func(t *testing.T) {
				f := run(t, func(w *sim.World) {
					n := serve(w, "s", rpc.OnLoop, nil)
					w.Eventually("never", time.Minute, func() error { wait(w, n); return errors.New("not yet") })
				}, sim.MustFail()).Failure
				wantText(t, f.Message, "has waited")
			})
		}
	}
}

func TestAFaultNeedsNodesOfItsOwnRun(t *testing.T) {
	for name, fault := range map[string]func(w *sim.World, good, bad *sim.Node){
		"Partition": func(w *sim.World, _, bad *sim.Node) { w.Partition(bad) },
		"Chaos":     func(w *sim.World, _, bad *sim.Node) { w.Chaos(sim.Crashes, bad) },
		"Cut":       (*sim.World).Cut,
		"Break":     (*sim.World).Break,
	} {
		f := mustFail(t, func(w *sim.World) { fault(w, w.Node("a", nil), nil) })
		wantText(t, f.Message, name+" was given a nil node")
		var first *sim.Node
		f = mustFail(t, func(w *sim.World) {
			n := w.Node("a", nil)
			if first == nil {
				first = n
			}
			fault(w, n, first)
		}, sim.Recheck(0))
		wantText(t, f.Message, "of an earlier run")
	}
}

func TestMapOrderIsNamedWhenEachCallIsAwaited(t *testing.T) {
	needPlain(t)
	f := mustFail(t, func(w *sim.World) {
		serve(w, "a", rpc.OnLoop, nil)
		serve(w, "b", rpc.OnLoop, nil)
		w.Client("c", func(ctx context.Context, node *rpc.Node) (err error) {
			for i := range map[byte]bool{0: true, 1: true, 2: true, 3: true, 4: true, 5: true, 6: true, 7: true} {
				_, failed := probe(node, "ab"[i%2:][:1]).Echo(ctx, []byte{i})
				err = errors.Join(err, failed)
			}
			return err
		})
	})
	wantText(t, f.Detail, "cause is map order")
}
