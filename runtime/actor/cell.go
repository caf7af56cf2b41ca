package actor

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

const defaultCapacity = 1 << 16

// A cell is the part of an actor that does not depend on its type of message.
type cell struct {
	sys  *System
	id   ID
	key  key
	kind anyKind
	box  mailbox
	settings
	// ctx and cancel are nil for the cell of an Ask or a Wait.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// image is nil unless the actor can move. It is called on the actor's fiber.
	image func() (protocol.Image, error)

	// Guarded by the system's lock.
	watching    map[tieKey]*watch
	watchers    map[tieKey]watcher
	vacancies   []string     // the names of ended children, which this supervisor may restart
	suspended   []*watch     // the watches of a saved actor, which their targets still hold
	saved       bool         // frozen, and without a fiber
	supervision *supervision // nil unless the actor is a supervisor

	// Changed with both the system's lock and mu held, so either is enough to read them.
	frozen       bool // takes no messages, because it is being moved or saved
	behindOutbox bool // has an outbox, which new messages must not overtake
	gone         bool

	mu        sync.Mutex
	idle      bool   // the actor waits for wake
	selecting func() // wakes the Select that it waits in, if any
	room      occupancy

	arrived sched.Signal
	control control
}

// A mailbox is a *Self of any type.
type mailbox interface {
	// add and addDown need the cell's lock.
	add(body []byte) error
	addDown(Down)
	// discard empties the mailbox of an actor that has ended or left. The messages become
	// dead letters, unless cause is nil.
	discard(cause error)
}

type settings struct {
	name     string
	capacity int
	refuse   bool
	loop     *loop.Loop
}

// A SpawnOption configures one actor.
type SpawnOption struct{ apply func(*settings) }

// Named lets [Lookup] find the actor at its node for as long as it lives.
func Named(name string) SpawnOption { return SpawnOption{func(s *settings) { s.name = name }} }

// Mailbox sets how many messages the actor's mailbox holds, skipped ones included. The default is 65,536.
func Mailbox(capacity int) SpawnOption {
	return SpawnOption{func(s *settings) { s.capacity = capacity }}
}

// RefuseWhenFull turns messages for a full mailbox into dead letters, so that the actor holds up no sender.
func RefuseWhenFull() SpawnOption { return SpawnOption{func(s *settings) { s.refuse = true }} }

// On runs the actor on l, whatever [Loops] says.
func On(l *loop.Loop) SpawnOption { return SpawnOption{func(s *settings) { s.loop = l }} }

func settingsOf(options []SpawnOption) settings {
	s := settings{capacity: defaultCapacity}
	for _, o := range options {
		o.apply(&s)
	}
	return s
}

// Spawn starts an actor, which runs as a fiber and lives until run returns or
// panics. Its context ends when it is stopped, and run should then return.
func Spawn[M any](s *System, run func(ctx context.Context, self *Self[M]) error, options ...SpawnOption) (Ref[M], error) {
	k, err := kindOf[M]()
	if err != nil {
		return Ref[M]{}, err
	}
	return spawn(s, k, run, options)
}

func spawn[M any](s *System, k *kind[M], run func(context.Context, *Self[M]) error, options []SpawnOption) (Ref[M], error) {
	self := newSelf(s, k, settingsOf(options))
	id, err := s.cells.launch(&self.cell, func(ctx context.Context) error { return run(ctx, self) })
	return Ref[M]{id}, err
}

// owner is the key of the cell in its actor's context.
type owner struct{}

// start needs the system's lock.
func (c *cell) start(run func(context.Context) error) {
	s := c.sys
	c.ctx, c.cancel = context.WithCancelCause(context.WithValue(context.Background(), owner{}, c))
	if stopped := c.control.stopReason(); stopped != nil {
		c.cancel(stopped)
	}
	if c.loop == nil {
		c.loop = s.cells.nextLoop()
	}
	opaque.Open(c.loop).GoDetached(func(context.Context) {
		loop.SetName(cmp.Or(c.name, c.kind.label().name))
		var result error
		sched.Guard(func() { result = run(c.ctx) }, func(abnormal error) { c.finish(result, abnormal) })
	})
}

// finish ends the actor once its function has returned or panicked, and logs a failure.
func (c *cell) finish(result, abnormal error) {
	s := c.sys
	s.mu.Lock()
	watched, stopped, left := len(c.watchers) > 0, c.control.stopReason(), c.gone || c.saved
	reason := cmp.Or(abnormal, stopped, result)
	var panicked *sched.Panic
	if errors.As(abnormal, &panicked) {
		reason = ErrPanicked
	}
	if !left {
		c.exit(reason)
	}
	s.mu.Unlock()
	c.cancel(reason)

	switch log := s.node.Logger(); {
	case panicked != nil:
		if !watched {
			sched.ReportPanic(sched.CurrentHost(), "an actor", panicked)
		}
		log.Error("rpcgen: an actor panicked", "actor", c.id.String(), "panic", panicked.Value, "stack", panicked.Stack)
	case result != nil && stopped == nil && !watched && !errors.Is(result, loop.ErrClosed):
		log.Error("rpcgen: an actor failed", "actor", c.id.String(), "error", result)
	}
}

// stop needs the system's lock.
func (c *cell) stop(reason error) {
	c.interrupt(reason)
	if c.saved {
		c.exit(reason)
	}
}

// interrupt ends the actor's context, and makes its receives fail from now on.
func (c *cell) interrupt(reason error) {
	c.control.stop(reason)
	if c.cancel != nil {
		c.cancel(reason)
	}
	c.alert()
}

// alert makes a waiting actor look at its control.
func (c *cell) alert() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wake()
}

// wake needs the cell's lock.
func (c *cell) wake() {
	if c.selecting != nil {
		c.selecting()
	} else {
		c.arrived.Raise()
	}
}

// exit ends the actor and tells its watchers. It needs the system's lock.
func (c *cell) exit(cause error) {
	s, reason := c.sys, reasonOf(cause)
	c.remove()
	c.box.discard(ErrNoActor)
	if c.ctx != nil {
		s.ends.remember(c.key, reason)
	}
	s.names.drop(c.name, c.key)
	c.vacate()
	if s.places.forget(c.key) {
		s.inbound.announce(protocol.Notice{News: protocol.Ended, Actor: c.key, Reason: reason})
	}
	for _, t := range sortedTies(c.watchers) {
		s.tellEnd(c.watchers[t].id, t.tie, c.id, reason)
	}
	for _, t := range sortedTies(c.watching) {
		c.unwatch(t)
	}
	for _, w := range c.suspended {
		c.tell(w.target, protocol.Unwatch, w.tie)
	}
	c.watchers = nil
}

// remove takes c out of the system, and makes its waiting senders look for it again.
func (c *cell) remove() {
	s := c.sys
	s.cells.remove(c)
	c.mu.Lock()
	refusedBatch := c.room.owesNotice() || c.frozen
	c.gone = true
	c.room.wakeAll()
	c.mu.Unlock()
	c.control.drop()
	if refusedBatch {
		s.inbound.announceRoom(c.key)
	}
}

// setFlag sets frozen or behindOutbox, and makes waiting senders look again. It needs the system's lock.
func (c *cell) setFlag(flag *bool, to bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*flag = to
	c.room.wakeAll()
}
