package cluster

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A cond is a condition variable for the fibers of one loop.
type cond struct{ loop.Cond }

// until waits for holds, which can become true only at a Broadcast.
func (c *cond) until(ctx context.Context, holds func() bool) error {
	for !holds() {
		if err := c.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// backOff waits for the next Broadcast, or for a time that grows with the failures so far.
func (c *cond) backOff(ctx context.Context, failures int) error {
	brief, cancel := context.WithTimeout(ctx, min(10*time.Millisecond<<min(failures, 7), time.Second))
	defer cancel()
	if err := c.Wait(brief); err != nil && brief.Err() == nil {
		return err
	}
	return ctx.Err()
}

// awaitEnd waits until ctx ends or the loop closes.
func awaitEnd(ctx context.Context) error { return new(cond).Wait(ctx) }

// interrupted explains a wait that err has ended. The obstacle may be nil.
func interrupted(err error, awaited string, obstacle error) error {
	if obstacle == nil {
		return rpc.Errorf(rpc.CodeOf(err), "%w while waiting for %s", err, awaited)
	}
	return rpc.Errorf(rpc.CodeOf(err), "%w while waiting for %s: %s", err, awaited, obstacle.Error())
}
