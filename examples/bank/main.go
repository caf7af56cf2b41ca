// Command bank runs a bank on three processes, and keeps killing them while money
// moves. Then it checks that the money adds up. The bank itself is in package ledger.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/rpcgen/rpcgen/examples/bank/ledger"
	"github.com/rpcgen/rpcgen/examples/local"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const opening, periods = 100_000, 6

var (
	customers = []string{"alice", "bob", "carol", "dave", "erin"}
	period    = flag.Duration("period", 2*time.Second, "how often interest is paid, and a member is killed")
)

func main() {
	flag.Parse()
	if *period <= 0 {
		fmt.Fprintln(os.Stderr, "-period must be above zero")
		os.Exit(2)
	}
	local.Main(demo, local.Roles{"member": member})
}

// member takes the store's address, the time at which the bank opened, and the period.
func member(ctx context.Context, node *rpc.Node, args []string) (err error) {
	terms := ledger.Terms{Accounts: customers, Periods: periods}
	if terms.Start, err = time.Parse(time.RFC3339Nano, args[1]); err != nil {
		return err
	}
	if terms.Period, err = time.ParseDuration(args[2]); err != nil {
		return err
	}
	if err := node.Listen(local.AnyPort); err != nil {
		return err
	}
	m, err := durable.Join(ctx, node, durable.StoreAt(node.Peer(args[0])), durable.Config{Lease: terms.Period / 2})
	if err != nil {
		return err
	}
	ledger.Serve(m, terms)
	return nil
}

// demo serves the store, and is the bank's customers.
func demo(ctx context.Context, cluster *local.Cluster) error {
	folder, err := os.MkdirTemp("", "bank")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	defer cluster.Node.Close() // the store has the folder open until then
	bank, err := connect(ctx, cluster.Node, folder)
	if err != nil {
		return err
	}

	var members []*local.Process
	defer func() {
		for _, p := range members {
			p.Kill()
		}
	}()
	args := []string{cluster.Node.Addr(), time.Now().Format(time.RFC3339Nano), period.String()}
	staff := func() error {
		for len(members) < 3 {
			p, err := cluster.Start(ctx, "member", args...)
			if err != nil {
				return err
			}
			members = append(members, p)
		}
		return nil
	}
	if err := staff(); err != nil {
		return err
	}
	for _, name := range customers {
		if err := ledger.Retry(ctx, func() error { return bank.Account(name).Open(ctx, opening) }); err != nil {
			return err
		}
	}
	fmt.Printf("%d accounts open with %d each, on 3 members\n", len(customers), opening)

	traffic, interest := startTraffic(ctx, bank), 0
	for n := 1; n <= periods; n++ {
		paid, err := bank.Interest(ctx, n)
		if err != nil {
			return err
		}
		interest += paid
		// The oldest goes first, so each leader's turn comes.
		fmt.Printf("period %d: paid %d in interest, %d transfers so far; kill -9 %s\n", n, paid, traffic.made.Load(), members[0].Addr)
		members[0].Kill()
		members = members[1:]
		if err := staff(); err != nil {
			return err
		}
	}
	if err := traffic.stop(); err != nil {
		return err
	}
	fmt.Printf("%d transfers were made, %d refunded and %d refused\n", traffic.made.Load(), traffic.refunded.Load(), traffic.refused.Load())
	return audit(ctx, bank, interest)
}

func connect(ctx context.Context, node *rpc.Node, folder string) (*ledger.Bank, error) {
	files, err := disk.Dir(folder)
	if err != nil {
		return nil, err
	}
	store, err := durable.ServeStore(node, files)
	if err != nil {
		return nil, err
	}
	if err := node.Listen(local.AnyPort); err != nil {
		return nil, err
	}
	m, err := durable.Join(ctx, node, store, durable.Config{})
	if err != nil {
		return nil, err
	}
	return ledger.Connect(m), nil
}

func audit(ctx context.Context, bank *ledger.Bank, interest int) error {
	total := 0
	for _, name := range customers {
		var state ledger.State
		if err := ledger.Retry(ctx, func() (err error) {
			state, err = bank.Account(name).Statement(ctx)
			return err
		}); err != nil {
			return err
		}
		fmt.Printf("  %-5s %7d\n", name, state.Balance)
		total += state.Balance
	}
	if want := len(customers)*opening + interest; total != want {
		return fmt.Errorf("the accounts hold %d, and should hold %d", total, want)
	}
	fmt.Printf("the money adds up: %d = %d at the start + %d of interest\n", total, len(customers)*opening, interest)
	return nil
}
