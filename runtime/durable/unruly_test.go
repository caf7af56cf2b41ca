package durable_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// An unruly store makes common what faults seldom bring about: commits that are
// slow, or land long after they have failed, and members that each take all keys and fibers for their own.
type unruly struct {
	durable.Store
	world *sim.World
	node  *rpc.Node
	until time.Time
	blind bool // to the other members
	own   string
}

func (u *unruly) Commit(ctx context.Context, changes []durable.Change) (durable.Outcome, error) {
	if first := changes[0]; strings.HasPrefix(first.Key, "m/") && first.Action == durable.Put {
		u.own = first.Key
	}
	delay := 10 * time.Millisecond << u.world.Choose(10)
	switch trouble := u.world.Choose(12); {
	case time.Until(u.until) < 0:
	case trouble == 0:
		_, _ = u.Store.Commit(ctx, changes)
		return durable.Outcome{}, errors.New("the reply is lost")
	case trouble == 1:
		u.node.Go(func(ctx context.Context) {
			_ = loop.Sleep(ctx, delay)
			_, _ = u.Store.Commit(ctx, changes)
		})
		return durable.Outcome{}, errors.New("the commit is late")
	case trouble == 2:
		_ = loop.Sleep(ctx, delay)
	}
	return u.Store.Commit(ctx, changes)
}

func (u *unruly) List(ctx context.Context, from, to string, limit int) ([]durable.Record, error) {
	found, err := u.Store.List(ctx, from, to, limit)
	if u.blind && from == "m/" && time.Until(u.until) > 0 {
		found = slices.DeleteFunc(found, func(r durable.Record) bool { return r.Key != u.own })
	}
	return found, err
}
