package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

type operation struct {
	put        bool
	key, value string
}

// register is what one key must look like from outside. "" stands for no value.
var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(operation)
		return op.put || op.value == state, op.value
	},
}

// A history has the operations on each key.
type history map[string][]porcupine.Operation

// perform makes one random operation, and records what is known of it.
func (h history) perform(ctx context.Context, w *sim.World, c *Client, value string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	op, began := operation{put: w.Choose(2) == 0, key: []string{"x", "y"}[w.Choose(2)], value: value}, w.Tick()
	if op.put {
		err = c.Put(ctx, op.key, op.value)
	} else if op.value, err = c.Get(ctx, op.key); errors.Is(err, ErrNotFound) {
		err = nil
	}
	w.Logf("%+v: %v", op, err)
	switch {
	case err == nil:
		h[op.key] = append(h[op.key], porcupine.Operation{Input: op, Call: began, Return: w.Tick()})
	case op.put: // it may take effect at any later time
		h[op.key] = append(h[op.key], porcupine.Operation{Input: op, Call: began, Return: math.MaxInt64})
	}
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
	h := history{}
	for _, name := range []string{"alice", "bob", "carol"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			c := NewClient(node.Group(replicas...))
			for i := range 8 {
				if all++; h.perform(ctx, w, c, fmt.Sprint(name, i)) == nil {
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
		return errors.Join(h.perform(ctx, w, c, "last"), h.perform(ctx, w, c, "very last"))
	})
	w.Wait()
	for _, key := range []string{"x", "y"} {
		if !porcupine.CheckOperations(register, h[key]) {
			w.Errorf("the history of %s is not linearizable", key)
		}
	}
	return succeeded, all
}

func TestItIsLinearizableUnderRandomFaults(t *testing.T) {
	succeeded, all := 0, 0
	sim.Run(t, func(w *sim.World) {
		good, made := cluster(w, false)
		succeeded, all = succeeded+good, all+made
	})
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
