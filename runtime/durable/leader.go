package durable

import (
	"context"
	"errors"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Lead runs f as a fiber on one member at a time, among those that have called Lead with this name.
// It returns at once. When f returns, the members compete again, so f should run until ctx ends.
// To wait for that, call loop.Select(ctx): a receive from ctx.Done() would block the loop.
//
// Ctx ends before the member's lease can run out, and when its node starts to shut down. Another member takes over
// within 1.4 leases of a death, and as soon as f has returned after a shutdown.
//
// A process can be paused just after it has looked at ctx. So send the token, which is higher than every earlier leader's,
// with each write elsewhere, and have the receiver refuse one that is lower than it has seen. Calls to
// keys and fibers that are made with ctx need no token: they have no effect once there is another leader.
func (m *Member) Lead(name string, f func(ctx context.Context, token uint64) error) {
	checkName("a leader", name)
	compete := func(ctx context.Context) {
		for m.working.Err() == nil {
			if t := m.campaign(leaders + name); t != nil {
				m.serveTerm(ctx, t, f)
				_ = loop.Sleep(m.working, m.tick) // it must not spin, and the others get their turn
			} else {
				_ = m.roster.vacancy.wait(m.working, m.tick)
			}
		}
	}
	m.declare("the leader "+name, func() { m.node.Go(compete, loop.Name("durable leader "+name)) })
}

// A term is the context of a leader. It looks at the clock itself, because after a pause its timer may not have fired yet.
type term struct {
	context.Context
	end   context.CancelCauseFunc
	lease *lease
	guard stored.Guard
}

type termKey struct{}

var (
	errLeaseEnds = errors.New("the member's lease may run out")
	errDeposed   = rpc.Errorf(rpc.Aborted, "the caller is no longer the leader")
)

func (t *term) expire() {
	if t.lease.left() <= 0 {
		t.end(errLeaseEnds)
	}
}

func (t *term) Err() error {
	t.expire()
	return t.Context.Err()
}

func (t *term) Done() <-chan struct{} {
	t.expire()
	return t.Context.Done()
}

func (t *term) Value(key any) any {
	if key == (termKey{}) {
		return t
	}
	return t.Context.Value(key)
}

// campaign returns nil unless this member has become the leader.
func (m *Member) campaign(key string) *term {
	l := m.roster.lease
	if l == nil || l.left() <= 0 {
		return nil
	}
	current, err := m.store.get(m.working, key)
	if err != nil {
		return nil
	}
	changes := []Change{{Key: key, If: current.Version, Action: Put, Value: []byte(l.id)}, {Key: l.key(), If: Present}}
	if holder := string(current.Value); current.Version != Absent && holder != l.id {
		if m.roster.find(holder) != nil {
			return nil
		}
		changes = append(changes, Change{Key: leases + holder, If: Absent})
	}
	outcome, err := m.store.commitAlone(m.working, changes...)
	if err != nil || len(outcome.Unmet) > 0 {
		return nil
	}
	t := &term{lease: l, guard: stored.Guard{Key: key, If: outcome.Version}}
	t.Context, t.end = context.WithCancelCause(m.working)
	return t
}

func (m *Member) serveTerm(ctx context.Context, t *term, f func(context.Context, uint64) error) {
	m.busy.Add(1)
	defer m.busy.Done()
	// This is off the loop, so the term ends on time even if f holds that up.
	m.node.Go(func(context.Context) {
		_ = loop.Blocking(func() error {
			for t.Err() == nil {
				_ = loop.Sleep(t.Context, t.lease.left())
			}
			return nil
		})
	})
	if loop.Yield(); t.Err() == nil {
		if err := m.survive(func() error { return f(t, t.guard.If) }); err != nil && t.Err() == nil {
			m.node.Logger().Error("durable: a leader has failed", "name", t.guard.Key[len(leaders):], "error", err)
		}
	}
	t.end(nil)
	// If this fails, the member leads again or its lease runs out.
	if _, err := m.store.commitAlone(ctx, Change{Key: t.guard.Key, If: t.guard.If, Action: Delete}); err == nil {
		m.roster.tellOthers()
	}
}
