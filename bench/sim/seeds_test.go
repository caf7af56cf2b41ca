package sim

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// retrying has two clients get 20 answers each out of three servers, under all faults.
func retrying(w *sim.World) {
	_, names := addEchoes(w, 3)
	for _, name := range []string{"alice", "bob"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			for answers, tries := 0, 0; answers < 20; tries++ {
				if _, err := NewEchoClient(node.Peer(names[tries%3])).Echo(ctx, payload); err == nil {
					answers++
				} else if err := loop.Sleep(ctx, 100*time.Millisecond); err != nil {
					return err
				}
			}
			return nil
		})
	}
	w.Chaos(sim.AllFaults)
}

// TestSeedsOnAllCores compares with one process both on one thread and on all, since either may be the faster.
func TestSeedsOnAllCores(t *testing.T) {
	seeds, cores := size(1500, 10), runtime.GOMAXPROCS(0)
	on := func(threads int, options ...sim.Option) func() {
		return func() {
			// In a subtest, so that the workers' share of this test is one call of Run.
			t.Run("", func(t *testing.T) {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
				sim.Run(t, retrying, append(options, sim.Seeds(seeds))...)
			})
		}
	}
	figures := interleave("seeds", seeds, []string{"all-cores", "one-core", "one-process"}, on(cores), on(1), on(cores, sim.OneProcess()))
	if *asJSON {
		rig.Check(rig.WriteFigures(os.Stdout, figures...))
		return
	}
	all, one := figures[0].Rate(), max(figures[1].Rate(), figures[2].Rate())
	fmt.Printf("seeds/s: %.0f on %d cores (%.2fx), %.0f on one core, %.0f in one process\n", all, cores, all/one, figures[1].Rate(), figures[2].Rate())
	if *measure && cores > 1 && all < 1.7*one {
		t.Error("the target is 1.7x")
	}
}
