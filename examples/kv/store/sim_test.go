package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/runtime/sim/history"
)

// perform makes one random operation, and records it in the history.
func perform(ctx context.Context, w *sim.World, h *history.History[history.Access, string], c *Client, value string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	put, key := w.Choose(2) == 0, []string{"x", "y"}[w.Choose(2)]
	if put {
		op := h.Call(history.Put(key, value))
		err := c.Put(ctx, key, value)
		op.Return("", err)
		return err
	}
	op := h.Call(history.Get(key))
	value, err := c.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	op.Return(value, err)
	return err
}

// cluster runs three clients against three replicas, under every kind of fault.
func cluster(w *sim.World, amnesia bool) (succeeded, all int) {
	replicas := []string{"a", "b", "c"}
	for _, name := range replicas {
		kept := Memory{} // stands for a disk
		w.Node(name, func(n *sim.Node) {
			if amnesia {
				clear(kept)
			}
			RegisterReplica(n.RPC(), kept, rpc.OnLoop)
		})
	}
	h := history.New(w, history.KV())
	for _, name := range []string{"alice", "bob", "carol"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			c := NewClient(node.Group(replicas...))
			for i := range 8 {
				if all++; perform(ctx, w, h, c, fmt.Sprint(name, i)) == nil {
					succeeded++
				}
			}
			return nil
		})
	}
	w.Chaos(sim.AllFaults)
	w.Wait()
	w.Calm()
	w.Client("auditor", func(ctx context.Context, node *rpc.Node) error {
		c := NewClient(node.Group(replicas...))
		return errors.Join(perform(ctx, w, h, c, "last"), perform(ctx, w, h, c, "very last"))
	})
	return succeeded, all
}

func TestItIsLinearizableUnderRandomFaults(t *testing.T) {
	succeeded, all := 0, 0
	sim.Run(t, func(w *sim.World) {
		good, made := cluster(w, false)
		succeeded, all = succeeded+good, all+made
	}, sim.OneProcess())
	// A history of failures would be linearizable, and show nothing.
	if t.Logf("%d of %d operations succeeded", succeeded, all); succeeded < all/2 {
		t.Error("that is too few")
	}
}

func TestReplicasThatForgetAreNot(t *testing.T) {
	report := sim.Run(t, func(w *sim.World) { cluster(w, true) }, sim.MustFail())
	if f := report.Failure; !strings.Contains(f.Message, "not linearizable") {
		t.Error(f.Message)
	}
}
