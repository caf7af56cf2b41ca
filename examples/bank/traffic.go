package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/examples/bank/ledger"
)

// traffic is some tellers that each make one random transfer after another.
type traffic struct {
	made, refunded, refused atomic.Int64

	stopping atomic.Bool
	tellers  sync.WaitGroup
	errs     [8]error // one for each teller
}

func startTraffic(ctx context.Context, bank *ledger.Bank) *traffic {
	t := new(traffic)
	for teller := range t.errs {
		t.tellers.Go(func() {
			for n := 0; t.errs[teller] == nil && !t.stopping.Load(); n++ {
				t.errs[teller] = t.transfer(ctx, bank, fmt.Sprint(teller, "-", n))
			}
		})
	}
	return t
}

func (t *traffic) transfer(ctx context.Context, bank *ledger.Bank, id string) error {
	anyone := func() string { return customers[rand.N(len(customers))] }
	order := ledger.Transfer{From: anyone(), To: anyone(), Amount: 1 + rand.N(opening/10)}
	if rand.N(10) == 0 {
		order.To = "nobody"
	}
	switch err := bank.Transfer(ctx, id, order); {
	case err == nil:
		t.made.Add(1)
	case errors.Is(err, ledger.ErrNoAccount):
		t.refunded.Add(1)
	case errors.Is(err, ledger.ErrOverdrawn):
		t.refused.Add(1)
	default:
		return err
	}
	return nil
}

// stop waits for the transfers that are under way.
func (t *traffic) stop() error {
	t.stopping.Store(true)
	t.tellers.Wait()
	return errors.Join(t.errs[:]...)
}
