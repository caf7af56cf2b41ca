package main

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

// A Span is one task: the numbers from From up to, but not including, To.
type Span struct{ From, To int }

// A Tally is the result of one task.
type Tally struct {
	Primes int
	Worker string
}

// Worker does tasks.
//
//rpcgen:service
type Worker interface {
	// Count counts the primes in a span.
	//
	//rpcgen:idempotent
	Count(ctx context.Context, span Span) (Tally, error)
}

type worker struct{ name string }

func (w worker) Count(_ context.Context, span Span) (Tally, error) {
	tally := Tally{Worker: w.name}
	for n := span.From; n < span.To; n++ {
		if isPrime(n) {
			tally.Primes++
		}
	}
	return tally, nil
}

func isPrime(n int) bool {
	for d := 2; d*d <= n; d++ {
		if n%d == 0 {
			return false
		}
	}
	return n >= 2
}

// work joins the master at args[0], under the name args[1].
func work(ctx context.Context, node *rpc.Node, args []string) error {
	// Long computations would hold up the loop, so they get goroutines.
	RegisterWorker(node, worker{name: args[1]}, rpc.Parallel)

	master := NewMasterClient(node.Peer(args[0]))
	if err := master.Join(ctx); err != nil {
		return err
	}
	node.Go(func(ctx context.Context) {
		// This ends when the master has no more work, or has gone.
		for master.Free(ctx) == nil {
		}
	})
	return nil
}
