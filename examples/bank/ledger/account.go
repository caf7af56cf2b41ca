package ledger

import (
	"context"
	"errors"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The reasons that an account refuses a call.
var (
	//rpcgen:error
	ErrNoAccount = errors.New("no such account")
	//rpcgen:error
	ErrOverdrawn = errors.New("not enough money")
)

// An Account has one instance for each name. Amounts are in cents.
//
//rpcgen:service
type Account interface {
	// Open does nothing if the account is open already.
	Open(ctx context.Context, balance int) error
	Deposit(ctx context.Context, amount int) error
	Withdraw(ctx context.Context, amount int) error
	// AddInterest adds one per cent.
	AddInterest(ctx context.Context) (added int, err error)
	Statement(ctx context.Context) (State, error)
}

// State is what is stored for an account.
//
//rpcgen:message
type State struct {
	Open    bool
	Balance int
	// Entries counts the deposits, withdrawals and payments of interest.
	Entries int
}

// An account needs no lock and saves nothing: it takes one call at a time, and its state is stored before each reply.
type account struct{ state *State }

func (a account) Open(_ context.Context, balance int) error {
	if !a.state.Open {
		*a.state = State{Open: true, Balance: balance}
	}
	return nil
}

func (a account) Deposit(_ context.Context, amount int) error { return a.enter(amount, +1) }

func (a account) Withdraw(_ context.Context, amount int) error { return a.enter(amount, -1) }

func (a account) AddInterest(context.Context) (int, error) {
	added := a.state.Balance / 100
	return added, a.enter(added, +1)
}

func (a account) Statement(context.Context) (State, error) { return *a.state, nil }

func (a account) enter(amount, sign int) error {
	switch {
	case amount < 0:
		return rpc.Errorf(rpc.InvalidArgument, "the amount %d is negative", amount)
	case !a.state.Open:
		return ErrNoAccount
	case a.state.Balance+sign*amount < 0:
		return ErrOverdrawn
	}
	a.state.Balance += sign * amount
	a.state.Entries++
	return nil
}
