package planted

import (
	"context"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func blindRetry(w *sim.World, fixed bool) {
	total, applied := 0, map[string]bool{}
	w.Node("bank", func(n *sim.Node) {
		RegisterCounter(n.RPC(), counterFunc(func(_ context.Context, request string, amount int) (int, error) {
			if !fixed || !applied[request] {
				total, applied[request] = total+amount, true
			}
			return total, nil
		}), rpc.OnLoop)
	})
	w.Client("alice", func(ctx context.Context, node *rpc.Node) error {
		for i := range 3 {
			persist(ctx, func() error {
				_, err := NewCounterClient(node.Peer("bank")).Add(ctx, fmt.Sprint("deposit ", i), 10)
				return err
			})
		}
		if total != 30 {
			return fmt.Errorf("the total is %d after three deposits of 10", total)
		}
		return nil
	})
	w.Chaos(sim.NetworkFaults)
}

func lostNotification(w *sim.World, fixed bool) {
	leader, follower := &cell{item: Item{3, "last"}}, newestWins()
	serveCell(w, "follower", follower)
	w.Client("leader", func(ctx context.Context, node *rpc.Node) error {
		persist(ctx, func() error {
			if err := NewCellClient(node.Peer("follower")).Notify(ctx, leader.item); err != nil || !fixed {
				return err // but nil means only that it is queued
			}
			return node.Flush(ctx)
		})
		return nil
	})
	w.Chaos(sim.NetworkFaults)
	w.Eventually("the follower catches up", time.Minute, func() error { return agree(leader, follower) })
}

// leaseExpiry has workers that look at the clock and then write. The fix is for
// the storage to refuse an old token.
func leaseExpiry(w *sim.World, fixed bool) {
	const term = time.Second
	w.Node("leases", func(n *sim.Node) {
		var (
			token   int
			expires time.Time
		)
		RegisterArbiter(n.RPC(), arbiterFunc(func(context.Context, string) (int, error) {
			if time.Now().Before(expires) {
				return 0, nil
			}
			token, expires = token+1, time.Now().Add(term)
			return token, nil
		}), rpc.OnLoop)
	})
	storage := new(cell)
	storage.save = func(item Item) error {
		switch {
		case item.Version >= storage.item.Version:
			storage.item = item
		case fixed:
			return rpc.Errorf(rpc.FailedPrecondition, "token %d is old", item.Version)
		default:
			w.Errorf("a write with token %d was applied after one with token %d", item.Version, storage.item.Version)
		}
		return nil
	}
	serveCell(w, "storage", storage)
	for _, name := range []string{"alice", "bob"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			for range 6 {
				safeUntil := time.Now().Add(term / 2)
				token, _ := NewArbiterClient(node.Peer("leases")).Acquire(ctx, name)
				if token > 0 && time.Now().Before(safeUntil) {
					_ = NewCellClient(node.Peer("storage")).Write(ctx, Item{token, name})
				}
				if err := loop.Sleep(ctx, 400*time.Millisecond); err != nil {
					return err
				}
			}
			return nil
		})
	}
	w.Chaos(sim.NetworkFaults | sim.Pauses)
}

// servingTooSoon takes calls while a fiber is still fetching the node's state.
func servingTooSoon(w *sim.World, fixed bool) {
	serveCell(w, "backup", &cell{item: Item{Version: 7}})
	var state *Item
	server := w.Node("server", func(n *sim.Node) {
		state = nil
		export := RegisterCounter(n.RPC(), counterFunc(func(context.Context, string, int) (int, error) {
			return state.Version, nil
		}), rpc.OnLoop)
		if fixed {
			export.Withdraw()
		}
		n.RPC().Go(func(ctx context.Context) {
			persist(ctx, func() error {
				item, err := NewCellClient(n.RPC().Peer("backup")).Read(ctx)
				if err == nil {
					state = &item
				}
				return err
			})
			export.Restore()
		})
	})
	w.Until(time.Second, func() bool { return state != nil })
	w.Client("alice", func(ctx context.Context, node *rpc.Node) error {
		for range 10 {
			persist(ctx, func() error {
				_, err := NewCounterClient(node.Peer("server")).Add(ctx, "", 0)
				return err
			})
		}
		return nil
	})
	w.Chaos(sim.Crashes, server)
}
