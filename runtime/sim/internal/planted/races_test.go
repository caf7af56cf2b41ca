package planted

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// The bugs here need no fault, only an unlucky order.

func lostUpdate(w *sim.World, fixed bool) {
	total := 0
	serveCell(w, "audit", new(cell))
	w.Node("bank", func(n *sim.Node) {
		audit := NewCellClient(n.RPC().Peer("audit"))
		RegisterCounter(n.RPC(), counterFunc(func(ctx context.Context, request string, amount int) (int, error) {
			before := total
			if err := audit.Write(ctx, Item{Value: request}); err != nil {
				return 0, err
			}
			if fixed {
				before = total
			}
			total = before + amount
			return total, nil
		}), rpc.OnLoop)
	})
	for _, name := range []string{"alice", "bob"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			_, err := NewCounterClient(node.Peer("bank")).Add(ctx, name, 10)
			return err
		})
	}
	w.Wait()
	if total != 20 {
		w.Errorf("the total is %d after two deposits of 10", total)
	}
}

func checkThenAct(w *sim.World, fixed bool) {
	var (
		mu     sync.Mutex
		owners []string
	)
	w.Node("seats", func(n *sim.Node) {
		RegisterArbiter(n.RPC(), arbiterFunc(func(ctx context.Context, owner string) (int, error) {
			mu.Lock()
			free := len(owners) == 0
			mu.Unlock()
			if err := loop.Sleep(ctx, 50*time.Microsecond); err != nil { // takes the payment
				return 0, err
			}
			mu.Lock()
			defer mu.Unlock()
			if !free || fixed && len(owners) > 0 {
				return 0, nil
			}
			owners = append(owners, owner)
			return 1, nil
		}), rpc.Parallel)
	})
	for _, name := range []string{"alice", "bob"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			_, err := NewArbiterClient(node.Peer("seats")).Acquire(ctx, name)
			return err
		})
	}
	w.Invariant("a seat has one owner", func() error { return atMostOne(owners) })
}

func atMostOne(names []string) error {
	if len(names) > 1 {
		return fmt.Errorf("there are %v", names)
	}
	return nil
}

// lockOrder has each of two accounts lock itself, and then call the other.
func lockOrder(w *sim.World, fixed bool) {
	for _, pair := range [][2]string{{"east", "west"}, {"west", "east"}} {
		name, other := pair[0], pair[1]
		w.Node(name, func(n *sim.Node) {
			var account fiberLock
			RegisterCounter(n.RPC(), counterFunc(func(ctx context.Context, request string, amount int) (int, error) {
				if request == "transfer" && fixed && other < name {
					return NewCounterClient(n.RPC().Peer(other)).Add(ctx, "transfer", -amount)
				}
				defer account.lock(ctx)()
				if request == "transfer" {
					return NewCounterClient(n.RPC().Peer(other)).Add(ctx, "credit", amount)
				}
				return amount, nil
			}), rpc.OnLoop)
		})
		w.Client(name+"-customer", func(ctx context.Context, node *rpc.Node) error {
			_, err := NewCounterClient(node.Peer(name)).Add(ctx, "transfer", 5)
			return err
		})
	}
}

// staleCacheFill lets an update overtake the reply to a read.
func staleCacheFill(w *sim.World, fixed bool) {
	database, cache := &cell{item: Item{1, "old"}}, newestWins()
	serveCell(w, "database", database)
	serveCell(w, "cache", cache).Go(func(ctx context.Context, node *rpc.Node) error {
		item, err := NewCellClient(node.Peer("database")).Read(ctx)
		if !fixed || item.Version > cache.item.Version {
			cache.item = item
		}
		return err
	})
	w.Client("writer", func(ctx context.Context, node *rpc.Node) error {
		if _, err := NewCellClient(node.Peer("cache")).Read(ctx); err != nil {
			return err
		}
		if err := NewCellClient(node.Peer("database")).Write(ctx, Item{2, "new"}); err != nil {
			return err
		}
		return NewCellClient(node.Peer("cache")).Write(ctx, Item{2, "new"})
	})
	w.Eventually("the cache is fresh", time.Second, func() error { return agree(database, cache) })
}

func agree(a, b *cell) error {
	if a.item != b.item {
		return fmt.Errorf("one has %v and the other %v", a.item, b.item)
	}
	return nil
}

func smallQuorum(w *sim.World, fixed bool) {
	readQuorum := 1
	if fixed {
		readQuorum = 2
	}
	for _, name := range []string{"a", "b", "c"} {
		serveCell(w, name, newestWins())
	}
	written := 0
	w.Client("writer", func(ctx context.Context, node *rpc.Node) error {
		for replicas := NewCellBroadcast(node.Group("a", "b", "c")); written < 5; written++ {
			if _, err := replicas.Write(ctx, Item{Version: written + 1}).Quorum(ctx, 2); err != nil {
				return err
			}
		}
		return nil
	})
	w.Client("reader", func(ctx context.Context, node *rpc.Node) error {
		for range 5 {
			before, newest := written, 0
			replies, err := NewCellBroadcast(node.Group("a", "b", "c")).Read(ctx).Quorum(ctx, readQuorum)
			if err != nil {
				return err
			}
			for _, r := range replies {
				newest = max(newest, r.Value.Version)
			}
			if newest < before {
				return fmt.Errorf("read version %d after %d was written", newest, before)
			}
		}
		return nil
	})
}

func arrivalOrder(w *sim.World, fixed bool) {
	a, b := new(cell), new(cell)
	if fixed {
		a, b = newestWins(), newestWins()
	}
	serveCell(w, "a", a)
	serveCell(w, "b", b)
	for i, name := range []string{"alice", "bob"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			_, err := NewCellBroadcast(node.Group("a", "b")).Write(ctx, Item{i + 1, name}).All(ctx)
			return err
		})
	}
	w.Eventually("the replicas agree", time.Second, func() error { return agree(a, b) })
}
