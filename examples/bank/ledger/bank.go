// Package ledger is a bank on package durable. Accounts are keys, transfers are
// durable fibers, and a leader pays interest. docs/durable.md explains each part.
package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

//go:generate go tool rpcgen .

// A Transfer moves an amount between two accounts.
//
//rpcgen:message
type Transfer struct {
	From, To string
	Amount   int
}

// A Bank is one member's way to the accounts and the fibers.
type Bank struct {
	member    *durable.Member
	transfers *durable.Func[Transfer, struct{}]
	payouts   *durable.Func[Payout, Paid]
}

// Connect returns a bank that only calls those of the other members.
func Connect(m *durable.Member) *Bank {
	return &Bank{
		member:    m,
		transfers: durable.Register(m, "transfer", TransferCodec(), wire.Empty(), nil),
		payouts:   durable.Register(m, "interest", PayoutCodec(), PaidCodec(), nil),
	}
}

// Serve has the member take a share of the bank's work.
func Serve(m *durable.Member, terms Terms) *Bank {
	b := Connect(m)
	durable.Serve(m, RegisterAccount, StateCodec(), func(_ string, state *State) Account { return account{state} })
	durable.Register(m, "transfer", TransferCodec(), wire.Empty(), b.transfer)
	durable.Register(m, "interest", PayoutCodec(), PaidCodec(), b.payInterest)
	m.Lead("interest", func(ctx context.Context, _ uint64) error { return b.startPayouts(ctx, terms) })
	return b
}

// Account returns the stub of the account with this name.
func (b *Bank) Account(name string) *AccountClient { return NewAccountClient(b.member.Key(name)) }

// Transfer makes a transfer once, however often it is called with this ID, and returns its outcome.
func (b *Bank) Transfer(ctx context.Context, id string, t Transfer) error {
	if err := Retry(ctx, func() error { return b.transfers.Start(ctx, id, t) }); err != nil {
		return err
	}
	_, err := b.transfers.Await(ctx, id)
	return err
}

// transfer is a durable fiber. If its member dies between two calls, another goes on from there.
func (b *Bank) transfer(ctx context.Context, t Transfer) (none struct{}, _ error) {
	if err := b.Account(t.From).Withdraw(ctx, t.Amount); err != nil {
		return none, err
	}
	if err := b.Account(t.To).Deposit(ctx, t.Amount); err != nil {
		return none, errors.Join(err, b.Account(t.From).Deposit(ctx, t.Amount)) // the refund
	}
	return none, nil
}

// Retry calls f again while the bank is unavailable. A call that failed so may have
// taken effect, so f must be safe to repeat, as opening or reading an account is.
func Retry(ctx context.Context, f func() error) error {
	for {
		if err := f(); rpc.CodeOf(err) != rpc.Unavailable || loop.Sleep(ctx, 100*time.Millisecond) != nil {
			return err
		}
	}
}
