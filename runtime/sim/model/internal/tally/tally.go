// Package tally is a counter to test conformance with while connections break.
package tally

//go:generate go tool rpcgen .

import "context"

// A Tally keeps a sum.
//
//rpcgen:service
type Tally interface {
	// Add returns the new sum.
	Add(ctx context.Context, n int) (int, error)
}

// Sum is a Tally for a loop.
type Sum int

// Add implements Tally.
func (s *Sum) Add(_ context.Context, n int) (int, error) {
	*s += Sum(n)
	return int(*s), nil
}
