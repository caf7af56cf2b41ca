package cluster

// This file is Ricart and Agrawala's algorithm, on the node's loop, with three
// additions for members that come and go:
//
//   - A round starts only in a view of exactly n members, who then all answer. So
//     they all ran when it started, and no other process did. Of two rounds that
//     overlap, the later one therefore asks the process that runs the earlier.
//   - A member answers only those who share its view, and a change of view aborts
//     its round. So two rounds that both go on have asked each other, which is the
//     textbook's case.
//   - The first round in a view reads the members' clocks. So a restarted process
//     cannot stamp a request lower than a token that was given out.

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/cluster/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A stamp is a Lamport time with the member's rank in its low bits, to break ties.
const rankBits = 10

// A lock is this process's interest in one name. It exists while its queue is not empty.
type lock struct {
	name  string
	queue list.List // a *cond for each local waiter; the first asks or holds

	stamp uint64 // of the request that is out or holds; zero if there is none
	held  bool
	over  cond // broadcast when that request ends, for the replies that it deferred
	abort context.CancelFunc

	// For errors.
	awaited []*member
	problem error
}

func (h *host) Ask(ctx context.Context, app string, view uint64, name string, stamp uint64) error {
	a, err := h.agree(app, view)
	if err != nil {
		return err
	}
	a.clock.Observe(stamp >> rankBits)
	if l := a.locks[name]; l != nil && l.stamp != 0 && (l.held || l.stamp < stamp) {
		return l.over.Wait(ctx)
	}
	return nil
}

func (h *host) Time(_ context.Context, app string, view uint64) (uint64, error) {
	a, err := h.agree(app, view)
	if err != nil {
		return 0, err
	}
	return a.clock.time.Load(), nil
}

func (h *host) agree(app string, view uint64) (*App, error) {
	a := h.apps[app]
	if a == nil {
		return nil, errNotJoined(app)
	}
	if a.view.Load().digest != view {
		return nil, rpc.Errorf(rpc.Aborted, "it sees other members: %s", a.describeMembers().Error())
	}
	return a, nil
}

func (a *App) acquire(ctx context.Context, name string, processes int) (Token, error) {
	l := a.locks[name]
	if l == nil {
		l = &lock{name: name}
		a.locks[name] = l
	}
	turn := new(cond)
	entry := l.queue.PushBack(turn)

	err := turn.until(ctx, func() bool { return l.queue.Front() == entry || a.leaving })
	for failures := 0; err == nil; failures++ {
		err = a.changed.until(ctx, func() bool { return a.complete(processes) || a.leaving })
		if err = cmp.Or(err, ctx.Err()); err != nil || a.leaving {
			break
		}
		problem := a.round(ctx, l)
		if problem == nil {
			l.held, l.problem = true, nil
			return Token(l.stamp), nil
		}
		l.endRequest()
		if err = ctx.Err(); err == nil && !a.leaving {
			l.awaited, l.problem = nil, problem
			err = a.changed.backOff(ctx, failures)
		}
	}

	if err == nil {
		err = a.errLeft()
	} else {
		err = interrupted(err, fmt.Sprintf("the lock %q of %d processes", name, processes), a.obstacle(l, processes))
	}
	a.withdraw(l, entry)
	return 0, err
}

func (a *App) complete(processes int) bool {
	v := a.view.Load()
	return len(v.members) == processes && v.index(a.card.Incarnation) >= 0
}

// round asks all the other members, and returns nil once they have agreed.
func (a *App) round(ctx context.Context, l *lock) error {
	ctx, l.abort = context.WithCancel(ctx)
	defer l.abort()
	v, voters := a.view.Load(), protocol.NewVoterBroadcast(a.others)
	rank := v.index(a.card.Incarnation)
	others := slices.Concat(v.members[:rank], v.members[rank+1:])

	if a.synced != v {
		if err := collect(ctx, l, others, voters.Time(ctx, a.name, v.digest), a.clock.Observe); err != nil {
			return err
		}
		a.synced = v
	}
	l.stamp = a.clock.Tick()<<rankBits | uint64(rank)
	return collect(ctx, l, others, voters.Ask(ctx, a.name, v.digest, l.name, l.stamp), func(struct{}) {})
}

// collect waits for every voter's reply. It fails at the first error, or if the round was aborted.
func collect[T any](ctx context.Context, l *lock, voters []*member, replies *rpc.Replies[T], take func(T)) error {
	l.awaited = slices.Clone(voters)
	for reply := range replies.Seq(ctx) {
		if ctx.Err() != nil {
			break
		}
		if reply.Err != nil {
			return fmt.Errorf("%s: %w", reply.From.Addr, reply.Err)
		}
		take(reply.Value)
		l.awaited = slices.DeleteFunc(l.awaited, func(m *member) bool { return m.Incarnation == reply.From.Incarnation })
	}
	if ctx.Err() != nil {
		return errors.New("the members changed")
	}
	return nil
}

func (l *lock) endRequest() {
	l.stamp, l.held = 0, false
	l.over.Broadcast()
}

// withdraw takes a waiter or the holder out of the queue.
func (a *App) withdraw(l *lock, entry *list.Element) {
	if l.queue.Front() == entry {
		l.endRequest()
		if next := entry.Next(); next != nil {
			next.Value.(*cond).Broadcast()
		}
	}
	l.queue.Remove(entry)
	if l.queue.Len() == 0 {
		delete(a.locks, l.name)
		if a.leaving {
			a.depart()
		}
	}
}

// abortRounds ends the rounds under way, and when leaving, the waits behind them.
func (a *App) abortRounds() {
	for _, name := range slices.Sorted(maps.Keys(a.locks)) {
		l := a.locks[name]
		if l.abort != nil {
			l.abort()
		}
		if a.leaving {
			for entry := l.queue.Front(); entry != nil; entry = entry.Next() {
				entry.Value.(*cond).Broadcast()
			}
		}
	}
}

// obstacle says what keeps this process's waiters from the lock.
func (a *App) obstacle(l *lock, processes int) error {
	switch members := len(a.view.Load().members); {
	case l.held:
		return errors.New("this process holds it")
	case members > processes:
		return fmt.Errorf("%q has %d members", a.name, members)
	case !a.complete(processes):
		return a.describeMembers()
	case len(l.awaited) == 0:
		return l.problem
	}
	var addrs []string
	for _, m := range l.awaited {
		addrs = append(addrs, m.Addr)
	}
	if l.problem != nil {
		return fmt.Errorf("no consent from %s; before that, %w", enumerate(addrs), l.problem)
	}
	return fmt.Errorf("no consent from %s", enumerate(addrs))
}
