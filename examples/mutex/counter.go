package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The locks to count under.
const textbook, library = "textbook", "cluster.Mutex"

// Counter is how the first process directs the others.
//
//rpcgen:service
type Counter interface {
	// Join returns once the process has found all those at addrs.
	Join(ctx context.Context, addrs []string) error
	// Count adds 1 to the number in a file, so many times.
	Count(ctx context.Context, lock, path string, times int) error
}

type counter struct {
	node     *rpc.Node
	textbook *mutex
	library  *cluster.Mutex
}

func startCounter(_ context.Context, node *rpc.Node, _ []string) error {
	c := &counter{node: node, textbook: &mutex{}}
	RegisterCounter(node, c, rpc.OnLoop)
	RegisterVoter(node, c.textbook, rpc.OnLoop)
	return nil
}

func (c *counter) Join(ctx context.Context, addrs []string) error {
	app, err := cluster.Join(ctx, c.node, "counters", cluster.Fixed(addrs...))
	if err != nil {
		return err
	}
	c.textbook.app, c.library = app, cluster.NewMutex(app, "file", processes)
	return app.Await(ctx, processes)
}

func (c *counter) Count(ctx context.Context, lock, path string, times int) error {
	once := c.underLibrary
	if lock == textbook {
		once = c.underTextbook
	}
	for range times {
		if err := once(ctx, func() error { return increment(path) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *counter) underTextbook(ctx context.Context, section func() error) error {
	if err := c.textbook.lock(ctx); err != nil {
		return err
	}
	return errors.Join(loop.Blocking(section), c.textbook.unlock(ctx))
}

func (c *counter) underLibrary(ctx context.Context, section func() error) error {
	if _, err := c.library.Lock(ctx); err != nil {
		return err
	}
	defer c.library.Unlock()
	return loop.Blocking(section)
}

// increment loses updates if two processes run it at once.
func increment(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	var n int
	if _, err = fmt.Fscan(f, &n); err == nil {
		_, err = f.WriteAt(fmt.Append(nil, n+1), 0)
	}
	return errors.Join(err, f.Close())
}
