package ledger

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Terms say which accounts earn interest, at the end of each of so many periods. All members must have the same.
type Terms struct {
	Accounts []string
	Start    time.Time
	Period   time.Duration
	Periods  int
}

// A Payout is one period's interest.
//
//rpcgen:message
type Payout struct{ Accounts []string }

// Paid is the sum of a payout.
//
//rpcgen:message
type Paid int

// startPayouts runs on the leader. A new leader cannot know how far the last one came, so it begins at the first
// period. That misses none, and pays none twice, because the period is the fiber's ID and an ID starts only once.
func (b *Bank) startPayouts(ctx context.Context, terms Terms) error {
	for period := 1; period <= terms.Periods; period++ {
		end := terms.Start.Add(time.Duration(period) * terms.Period)
		if err := loop.Sleep(ctx, time.Until(end)); err != nil {
			return err
		}
		if err := b.payouts.Start(ctx, strconv.Itoa(period), Payout{terms.Accounts}); err != nil {
			return err
		}
	}
	return loop.Select(ctx) // if it returned now, another leader would begin again
}

// payInterest is a durable fiber, so a crash leaves no account out.
func (b *Bank) payInterest(ctx context.Context, p Payout) (sum Paid, _ error) {
	for _, name := range p.Accounts {
		added, err := b.Account(name).AddInterest(ctx)
		if err != nil && !errors.Is(err, ErrNoAccount) { // it may not have been opened yet
			return 0, err
		}
		sum += Paid(added)
	}
	return sum, nil
}

// Interest waits until a period's interest has been paid, and returns the sum.
func (b *Bank) Interest(ctx context.Context, period int) (int, error) {
	for {
		sum, err := b.payouts.Await(ctx, strconv.Itoa(period))
		if rpc.CodeOf(err) != rpc.NotFound || loop.Sleep(ctx, 100*time.Millisecond) != nil {
			return int(sum), err
		}
	}
}
