package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/cluster/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An App is one node's membership of a named application.
//
// The members are the processes on the source's list that have joined the same
// name and that this node can reach. Each node has its own view of that, and the
// views differ for a moment after a change, and for as long as a partition lasts.
// If a member goes on leaving this process out of its view, the node logs a warning.
type App struct {
	name        string
	host        *host
	card        protocol.Card // Name is set once, before Join returns
	all, others *rpc.Group
	view        atomic.Pointer[view]
	owners      atomic.Pointer[view] // the view or, after leaving, the last one without this process
	gone        *loop.Future[struct{}]
	setGone     func(struct{}, error)

	mu        sync.Mutex // orders new observers with new views
	observers []*observer

	// The rest belongs to the node's loop.
	feed          *feed
	listings      []*listing // one for each listed address, in their order
	lost          []string   // the addresses of members that left and have no successor
	leaving, left bool
	changed       cond // broadcast for a new view, and for leaving
	strangers     cond // broadcast when a node that is not in the view greets this one
	watchers      watchers

	republish, seekStrangers throttle // run publish, and wake the probes that wait on strangers

	clock  Clock
	synced *view // the view whose members' clocks this process has read
	locks  map[string]*lock
}

// Join makes node a member of the application called name. The first process to
// join starts it. The node must listen, and should have registered its services.
//
// Join returns once the node has found itself on the list, under any spelling of
// its address; [App.Await] waits for the others. It gives up when ctx ends, or
// after 30 seconds if ctx has no deadline.
func Join(ctx context.Context, node *rpc.Node, name string, source Source, options ...Option) (*App, error) {
	ctx, cancel := withDefaultTimeout(ctx)
	defer cancel()
	var a *App
	err := node.Do(ctx, func(ctx context.Context) error {
		h := hostOf(node)
		switch {
		case !(*engine.Node)(node).Listens():
			return errors.New("the node does not listen")
		case h.apps[name] != nil:
			return errors.New("the node has joined it already")
		}
		a = h.newApp(name)
		a.feed = startFeed(node, source, options, a.setList)
		if err := a.findSelf(ctx); err != nil {
			a.depart()
			return err
		}
		sched.Spawn(a.leaveAtShutdown)
		sched.Spawn(func() { a.warnIfOneSided(a.feed.ctx) })
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot join %q: %w", name, err)
	}
	return a, nil
}

func (h *host) newApp(name string) *App {
	h.joins++
	a := &App{
		name: name, host: h, all: h.node.Group(), others: h.node.Group(), locks: map[string]*lock{},
		card:     protocol.Card{Incarnation: h.node.Self().Incarnation, Joins: h.joins},
		watchers: watchers{calls: map[uint64]int{}},
	}
	a.republish, a.seekStrangers = throttle{app: a, run: a.publish}, throttle{app: a, run: a.strangers.Broadcast}
	a.view.Store(&view{})
	a.owners.Store(&view{})
	a.gone, a.setGone = loop.NewFuture[struct{}]()
	// Starting at the system time keeps tokens rising even if all the members restart at once.
	a.clock.Observe(uint64(max(time.Now().UnixMicro(), 0)))
	h.apps[name] = a
	return a
}

func (a *App) findSelf(ctx context.Context) error {
	if err := a.feed.awaitList(ctx); err != nil {
		return err
	}
	if err := a.changed.until(ctx, func() bool { return a.card.Name != "" }); err != nil {
		return interrupted(err, "an address on the list to reach this node, which listens at "+a.host.node.Addr(), a.describeMembers())
	}
	return nil
}

// leaveAtShutdown holds Shutdown up until the node has left, or is closed.
func (a *App) leaveAtShutdown() {
	over, settle := loop.NewFuture[struct{}]()
	a.host.departures.expect(over)
	running, stop := a.host.node.UntilDraining(a.feed.ctx)
	defer stop()
	_ = awaitEnd(running)
	a.depart()
	settle(a.gone.Await(context.Background()))
}

// Leave takes the node out of the application, and tells the members. It first
// fails the waiting calls of [Mutex.Lock], and waits for the held locks to be
// released; if ctx ends meanwhile, the leaving goes on. rpc.Node.Shutdown leaves too.
//
// Afterwards there are no [App.Members], but [App.NextOwners] still says who has the keys.
func (a *App) Leave(ctx context.Context) error {
	a.host.node.Go(func(context.Context) { a.depart() })
	return awaitDeparture(ctx, a.gone)
}

// depart begins to leave, and finishes if no lock is in use.
func (a *App) depart() {
	if !a.leaving {
		a.leaving = true
		a.abortRounds()
		a.changed.Broadcast()
	}
	if a.left || len(a.locks) > 0 {
		return
	}
	a.publish() // a change may be waiting for its turn
	a.owners.Store(a.nextView())
	a.left = true
	a.feed.stop()
	a.setList(nil)
	delete(a.host.apps, a.name)
	a.setGone(struct{}{}, nil)
}

// Self returns this process, with the address under which it found itself on the list.
func (a *App) Self() rpc.Member {
	return rpc.Member{Addr: a.card.Name, Incarnation: a.card.Incarnation}
}

// Members returns the members of the moment, this process included, in an order
// that they agree on. Each has the address that this node's list gives it. A process
// that restarts is another member: tell them apart by Incarnation.
func (a *App) Members() []rpc.Member {
	v := a.view.Load()
	members := make([]rpc.Member, len(v.members))
	for i, m := range v.members {
		members[i] = m.Member
	}
	return members
}

// Await waits until there are at least n members, this process included. Its
// error names the listed addresses that are missing.
func (a *App) Await(ctx context.Context, n int) error {
	return a.host.node.Do(ctx, func(ctx context.Context) error {
		err := a.changed.until(ctx, func() bool { return len(a.view.Load().members) >= n || a.left })
		switch {
		case err != nil:
			return interrupted(err, fmt.Sprintf("%d members of %q", n, a.name), a.describeMembers())
		case a.left:
			return a.errLeft()
		}
		return nil
	})
}

func (a *App) errLeft() error {
	return rpc.Errorf(rpc.FailedPrecondition, "this process has left %q", a.name)
}

// All returns the group of all the members, which the App keeps up to date. It
// shrinks in a partition, so count majorities in a group from [Follow] instead.
func (a *App) All() *rpc.Group { return a.all }

// Others is [App.All] without this process.
func (a *App) Others() *rpc.Group { return a.others }

// Group returns a new group of some members.
func (a *App) Group(members ...rpc.Member) *rpc.Group {
	g := a.host.node.Group()
	for _, m := range members {
		g.Add(a.Peer(m))
	}
	return g
}

// Peer returns the peer that reaches m, and never a later process at its address.
func (a *App) Peer(m rpc.Member) *rpc.Peer {
	v := a.view.Load()
	if i := v.index(m.Incarnation); i >= 0 {
		return v.members[i].peer
	}
	return a.host.node.Peer(m.String())
}

// An Event says that a member has joined or left.
type Event struct {
	Member rpc.Member
	// Left is true for a member that has left, is off the list or cannot be
	// reached. One that comes back from a partition joins again.
	Left bool
}

type observer struct {
	notify  func(Event)
	stopped atomic.Bool
}

// OnChange runs f as a fiber on the node's loop: for the joining of each present
// member, and then for each change in order, until stop is called.
func (a *App) OnChange(f func(Event)) (stop func()) {
	o := &observer{notify: f}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range a.view.Load().members {
		a.tell(o, Event{Member: m.Member})
	}
	a.observers = append(a.observers, o)
	return func() {
		o.stopped.Store(true)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.observers = slices.DeleteFunc(a.observers, func(other *observer) bool { return other == o })
	}
}

func (a *App) tell(o *observer, e Event) {
	a.host.node.Go(func(context.Context) {
		if !o.stopped.Load() {
			o.notify(e)
		}
	})
}
