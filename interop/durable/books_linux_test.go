package durable

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/examples/bank/ledger"
)

// orderOf returns a transfer. Some go to accounts that do not exist.
func orderOf(n int) ledger.Transfer {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	return ledger.Transfer{From: strconv.Itoa(random.IntN(accounts)), To: strconv.Itoa(random.IntN(accounts + accounts/10)), Amount: 1 + random.IntN(opening/2)}
}

// savings is an account that only earns interest.
const savings = "savings"

// books are what the accounts should hold, by the outcomes that the tellers were given.
type books struct {
	mu                sync.Mutex
	want              map[string]ledger.State
	refunded, refused int
}

func openBooks(ctx context.Context, t *testing.T, bank *ledger.Bank) *books {
	b := &books{want: map[string]ledger.State{savings: {Open: true, Balance: opening}}}
	for i := range accounts {
		b.want[strconv.Itoa(i)] = b.want[savings]
	}
	b.each(ctx, t, func(name string) error { return bank.Account(name).Open(ctx, opening) })
	return b
}

func (b *books) each(ctx context.Context, t *testing.T, f func(account string) error) {
	var calls sync.WaitGroup
	for name := range b.want {
		calls.Go(func() {
			if err := ledger.Retry(ctx, func() error { return f(name) }); err != nil {
				t.Errorf("account %s: %v", name, err)
			}
		})
	}
	calls.Wait()
}

func (b *books) add(account string, amount int) {
	was := b.want[account]
	b.want[account] = ledger.State{Open: true, Balance: was.Balance + amount, Entries: was.Entries + 1}
}

// enter returns an outcome that no transfer should have.
func (b *books) enter(order ledger.Transfer, outcome error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case outcome == nil:
		b.add(order.From, -order.Amount)
		b.add(order.To, order.Amount)
	case errors.Is(outcome, ledger.ErrNoAccount):
		b.add(order.From, -order.Amount)
		b.add(order.From, order.Amount)
		b.refunded++
	case errors.Is(outcome, ledger.ErrOverdrawn):
		b.refused++
	default:
		return outcome
	}
	return nil
}

func (b *books) audit(ctx context.Context, t *testing.T, bank *ledger.Bank) {
	b.each(ctx, t, func(name string) error {
		got, err := bank.Account(name).Statement(ctx)
		if err == nil && got != b.want[name] {
			t.Errorf("account %s is %+v, and should be %+v", name, got, b.want[name])
		}
		return err
	})
}
