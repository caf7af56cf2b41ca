package main

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/loop"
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

// Worker does tasks, one at a time.
//
//rpcgen:service
type Worker interface {
	// Count counts the primes in a span.
	//
	//rpcgen:idempotent
	Count(ctx context.Context, span Span) (Tally, error)
	// Subscribe has the caller told, through Master.Free, whenever the worker is free.
	Subscribe(ctx context.Context) error
}

// work is all that a spawned process does.
func work(ctx context.Context, self *spawn.Member) error {
	RegisterWorker(self.Node, newWorker(self.Node, workerName(self.Index)), rpc.OnLoop)
	_, err := self.Join(ctx)
	return err
}

// A worker's state belongs to its node's loop, so it needs no lock.
type worker struct {
	name        string
	subscribers *rpc.Group
	tasks       int           // running or waiting
	core        chan struct{} // held by the running one
}

func newWorker(node *rpc.Node, name string) *worker {
	return &worker{name: name, subscribers: node.Group(), core: make(chan struct{}, 1)}
}

func (w *worker) Subscribe(ctx context.Context) error {
	master := rpc.Caller(ctx)
	w.subscribers.Add(master)
	master.OnEnd(func(error) { w.subscribers.Remove(master) })
	return w.publish()
}

// publish broadcasts that the worker is free, if it is.
func (w *worker) publish() error {
	if w.tasks > 0 {
		return nil
	}
	return NewMasterBroadcast(w.subscribers).Free(context.Background())
}

func (w *worker) Count(ctx context.Context, span Span) (Tally, error) {
	tally := Tally{Worker: w.name}
	w.tasks++
	// A long computation would hold up the loop.
	err := loop.Blocking(func() error {
		w.core <- struct{}{}
		defer func() { <-w.core }()
		for n := span.From; n < span.To && ctx.Err() == nil; n++ {
			if isPrime(n) {
				tally.Primes++
			}
		}
		return ctx.Err()
	})
	w.tasks--
	_ = w.publish() // fails only for a master that has gone
	return tally, err
}

func isPrime(n int) bool {
	for d := 2; d*d <= n; d++ {
		if n%d == 0 {
			return false
		}
	}
	return n >= 2
}
