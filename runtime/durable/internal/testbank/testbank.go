// Package testbank declares the service and the messages of package durable's tests.
package testbank

import (
	"context"
	"errors"
	"iter"
)

//go:generate go tool rpcgen .

// ErrOverdrawn refuses an amount that would make a balance negative.
//
//rpcgen:error
var ErrOverdrawn = errors.New("overdrawn")

// An Account has a balance.
//
//rpcgen:service
type Account interface {
	// Add returns the new balance.
	Add(ctx context.Context, amount int) (int, error)
	// Label stores a text.
	//
	//rpcgen:oneway
	Label(ctx context.Context, text string) error
}

// A Statement has a stream, so keys cannot serve it.
//
//rpcgen:service
type Statement interface {
	// Lines gives the amounts.
	Lines(ctx context.Context) iter.Seq2[int, error]
}

// A Balance is an account's state.
//
//rpcgen:message
type Balance struct {
	Amount int
	Label  string
}

// A Transfer moves an amount.
//
//rpcgen:message
type Transfer struct {
	From, To string
	Amount   int
}

// A Number is a result or a signal.
//
//rpcgen:message
type Number int
