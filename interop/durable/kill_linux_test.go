package durable

import (
	"context"
	"flag"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/examples/bank/ledger"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

var transfers = flag.Int("transfers", 2000, "how many transfers to make with each store")

const accounts, opening, tellers = 200, 10_000, 64

func TestKillsLoseAndDoubleNothingOnTheEmbeddedStore(t *testing.T) {
	key := rpc.NewKey()
	store := start(t, role{Key: must(key.Reveal()), Addr: anyPort, Folder: t.TempDir()})
	runBank(t, key, store.Addr, func() {
		store.kill()
		store.restart(t)
	})
}

func TestKillsLoseAndDoubleNothingOnPostgreSQL(t *testing.T) {
	server := startDatabase(t)
	runBank(t, rpc.NewKey(), server.URL, func() {
		server.kill()
		server.restart(t)
	})
}

func runBank(t *testing.T, key *rpc.Key, store string, crashStore func()) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute+time.Duration(*transfers)*10*time.Millisecond)
	var working sync.WaitGroup
	defer working.Wait()
	defer cancel()
	node := must(rpc.NewNode(key))
	defer node.Close()
	caller := join(ctx, node, store)
	bank := ledger.Connect(caller)

	// The accounts are opened through a member that pays no interest, so that none is due before then.
	founder := start(t, role{Key: must(key.Reveal()), Addr: anyPort, Store: store})
	books := openBooks(ctx, t, bank)
	founder.kill()
	terms := ledger.Terms{Accounts: []string{savings}, Start: time.Now(), Period: 200 * time.Millisecond, Periods: *transfers / 200}
	var members [3]*process
	for i := range members {
		members[i] = start(t, role{Key: must(key.Reveal()), Addr: anyPort, Store: store, Terms: terms})
	}

	// Faults follow the progress, so that a fast machine has as many as a slow one.
	began, gap := time.Now(), max(250, *transfers/100)
	faults := make(chan struct{})
	var next atomic.Int64
	for range tellers {
		working.Go(func() {
			for n := int(next.Add(1)); n <= *transfers && ctx.Err() == nil; n = int(next.Add(1)) {
				if n%gap == gap/2 {
					select {
					case faults <- struct{}{}:
					case <-ctx.Done():
					}
				}
				order := orderOf(n)
				if err := books.enter(order, bank.Transfer(ctx, strconv.Itoa(n), order)); err != nil {
					t.Errorf("transfer %d: %v", n, err)
					cancel()
				}
			}
		})
	}
	go func() { working.Wait(); close(faults) }()

	var count, kills, crashes int
	for range faults {
		victims := members[count%3:][:1]
		switch count % 8 {
		case 1:
			victims = nil // the store dies alone
		case 7:
			victims = members[:]
		}
		for _, p := range victims {
			p.kill()
			kills++
		}
		if count%4 == 1 {
			crashStore()
			crashes++
		}
		for _, p := range victims {
			// At its old address a member has its keys back at once. At a new one, its lease must run out.
			if count%2 == 0 {
				p.Addr = anyPort
			}
			p.restart(t)
		}
		count++
	}
	t.Logf("%d transfers (%d refunded, %d refused) in %v, through %d kills of members and %d of the store",
		*transfers, books.refunded, books.refused, time.Since(began).Round(time.Millisecond), kills, crashes)
	if t.Failed() {
		return
	}

	for period := 1; period <= terms.Periods; period++ {
		books.add(savings, books.want[savings].Balance/100)
		if _, err := bank.Interest(ctx, period); err != nil {
			t.Fatalf("period %d: %v", period, err)
		}
	}
	books.audit(ctx, t, bank)
	// Only finished fibers are pruned, so this counts them.
	if n, err := durable.Register(caller, "transfer", ledger.TransferCodec(), wire.Empty(), nil).Prune(ctx, 0); n != *transfers || err != nil {
		t.Errorf("%d transfers have finished: %v", n, err)
	}
}
