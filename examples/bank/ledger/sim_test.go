package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/examples/bank/ledger"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestTheMoneyAddsUpUnderAllFaults(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("store", func(n *sim.Node) {
			for { // opening fails while the disk does
				if _, err := durable.ServeStore(n.RPC(), n.Disk()); err == nil {
					return
				}
				w.Sleep(time.Second)
			}
		})
		join := func(node *rpc.Node) *durable.Member {
			member, err := durable.Join(context.Background(), node, durable.StoreAt(node.Peer("store")), durable.Config{})
			if err != nil {
				w.Fatalf("%v", err)
			}
			return member
		}
		terms := ledger.Terms{Accounts: []string{"carol"}, Start: time.Now(), Period: 4 * time.Second, Periods: 3}
		for _, name := range []string{"a", "b", "c"} {
			w.Node(name, func(n *sim.Node) { ledger.Serve(join(n.RPC()), terms) })
		}

		opened := false
		w.Client("teller", func(ctx context.Context, node *rpc.Node) error {
			bank := ledger.Connect(join(node))
			for _, name := range []string{"alice", "bob", "carol"} {
				if err := bank.Account(name).Open(ctx, 10_000); err != nil {
					return err
				}
			}
			opened = true
			return doBusiness(ctx, bank)
		})
		w.Until(time.Minute, func() bool { return opened })
		w.Chaos(sim.AllFaults)
	}, sim.Seeds(10), sim.TimeLimit(30*time.Minute))
}

func doBusiness(ctx context.Context, bank *ledger.Bank) error {
	for period := 1; period <= 3; period++ {
		if err := bank.Transfer(ctx, fmt.Sprint("rent ", period), ledger.Transfer{From: "alice", To: "bob", Amount: 100}); err != nil {
			return err
		}
		if err := bank.Transfer(ctx, fmt.Sprint("typo ", period), ledger.Transfer{From: "alice", To: "bbo", Amount: 7}); !errors.Is(err, ledger.ErrNoAccount) {
			return fmt.Errorf("a transfer to nobody gave %w", err)
		}
		if _, err := bank.Interest(ctx, period); err != nil {
			return err
		}
	}
	var balances [3]int
	for i, name := range []string{"alice", "bob", "carol"} {
		if err := ledger.Retry(ctx, func() error {
			state, err := bank.Account(name).Statement(ctx)
			balances[i] = state.Balance
			return err
		}); err != nil {
			return err
		}
	}
	if balances != [3]int{9_700, 10_300, 10_303} {
		return fmt.Errorf("the balances are %v", balances)
	}
	return nil
}
