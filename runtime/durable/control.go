package durable

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// amend changes a fiber's header once, and wakes the fiber. Edit returns no changes to leave it as it is.
func (m *Member) amend(ctx context.Context, verb, function, id string, edit func(header) ([]Change, error)) error {
	if err := cmp.Or(checkSize("the ID", len(id), maxName), checkSize("the function's name", len(function), maxName)); err != nil {
		return err
	}
	try := func(ctx context.Context, claim stored.Claim) (stored.Reply, error) {
		// Most IDs that are started are new, and the commit shows if this one is not.
		h, guess := header{function: function, id: id}, verb == "start"
		reply, _, err := m.perform(ctx, claim, func() (_ []Change, _ stored.Entry, err error) {
			if !guess {
				if h, err = m.readHeader(ctx, function, id); err != nil {
					return nil, stored.Entry{}, err
				}
			}
			guess = false
			changes, err := edit(h)
			if changes == nil {
				changes = []Change{h.unchanged()}
			}
			return changes, entryOf(nil, err), nil
		})
		if err == nil && reply.Verdict == stored.Done {
			m.wake(function, id)
		}
		return reply, err
	}
	r := runOf(ctx)
	switch {
	case r == nil:
		return m.node.Do(ctx, func(ctx context.Context) error {
			_, err, _ := m.once(ctx, try)
			return err
		})
	case r.header.function == function && r.header.id == id:
		return rpc.Errorf(rpc.InvalidArgument, "a fiber cannot %s itself", verb)
	}
	_, err := r.change(fmt.Sprintf("%s of %s %q", verb, function, id), try)
	return err
}

// wake tells a fiber's owner, which would otherwise find it on the agenda within a tick.
func (m *Member) wake(function, id string) {
	switch owner := m.roster.owner(fibers+function, id); {
	case m.roster.isSelf(owner):
		m.functions[function].wake(id)
	case owner != nil:
		stored.NewMemberAsync(rpc.With(m.node.Peer(owner.Addr), rpc.Timeout(m.tick))).Wake(context.Background(), function, id, nil)
	}
}

func notStarted(h header) error { return rpc.Errorf(rpc.NotFound, "%s has not been started", &h) }

func (m *Member) cancel(ctx context.Context, function, id string) error {
	return m.amend(ctx, "cancel", function, id, func(h header) ([]Change, error) {
		switch {
		case h.version == Absent:
			return nil, notStarted(h)
		case h.State == stored.Finished || h.Canceled:
			return nil, nil
		}
		h.Canceled = true
		return h.woken(), nil
	})
}

// watch returns a fiber once it has ended, or after about a tick.
func (m *Member) watch(ctx context.Context, function, id string) (stored.Fiber, error) {
	if err := checkSize("the ID", len(id), maxName); err != nil {
		return stored.Fiber{}, err
	}
	if owner := m.roster.owner(fibers+function, id); owner != nil {
		fiber, err := ask(ctx, m, owner, func(ctx context.Context, member stored.Member) (stored.Fiber, error) {
			return member.Watch(ctx, function, id)
		})
		if err == nil {
			return fiber, nil
		}
	}
	h, err := m.readHeader(ctx, function, id)
	if rpc.CodeOf(err) == rpc.Unavailable || err == nil && h.version != Absent && h.State == stored.Unfinished {
		return stored.Fiber{Run: "unknown"}, loop.Sleep(ctx, m.tick/4)
	}
	return h.Fiber, err
}

// await waits for as long as ctx allows, whether or not the store is there.
func (m *Member) await(ctx context.Context, function, id string) ([]byte, error) {
	for {
		switch fiber, err := m.watch(ctx, function, id); {
		case err != nil:
			return nil, err
		case fiber.Run == "":
			return nil, notStarted(header{function: function, id: id})
		case fiber.State != stored.Unfinished:
			return outcomeOf(fiber.Result)
		}
	}
}
