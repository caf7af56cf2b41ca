package main

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

//go:generate go tool rpcgen .

// Shop is B, in the middle of the chain.
//
//rpcgen:service
type Shop interface {
	// Quote asks the supplier what an item costs, and returns the total in cents.
	Quote(ctx context.Context, item string, quantity int) (int, error)
	// Waiting returns how many quotes are waiting for the supplier.
	Waiting(ctx context.Context) (int, error)
}

// A shop's handlers are fibers of one loop. Only one runs at a time, so they need no lock.
type shop struct {
	supplier Supplier
	waiting  int
}

func (s *shop) Quote(ctx context.Context, item string, quantity int) (int, error) {
	s.waiting++
	defer func() { s.waiting-- }()

	// The sync stub parks this fiber and lets the others run. Passing ctx on
	// carries the caller's deadline and cancellation down the chain.
	price, err := s.supplier.Price(ctx, item)
	return price * quantity, err
}

func (s *shop) Waiting(context.Context) (int, error) { return s.waiting, nil }

// Supplier is C, at the end of the chain.
//
//rpcgen:service
type Supplier interface {
	// Price waits until the item's price is published, and returns it in cents.
	Price(ctx context.Context, item string) (int, error)
	// Publish sets an item's price, once.
	Publish(ctx context.Context, item string, cents int) error
}

type supplier map[string]*listing

type listing struct {
	price   *loop.Future[int]
	publish func(int, error)
}

func (s supplier) listing(item string) *listing {
	if s[item] == nil {
		price, publish := loop.NewFuture[int]()
		s[item] = &listing{price, publish}
	}
	return s[item]
}

func (s supplier) Price(ctx context.Context, item string) (int, error) {
	return s.listing(item).price.Await(ctx)
}

func (s supplier) Publish(_ context.Context, item string, cents int) error {
	s.listing(item).publish(cents, nil)
	return nil
}
