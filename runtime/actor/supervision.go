package actor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A supervision is the state of a running supervisor. Others use only its first two fields.
type supervision struct {
	fiber    sched.Parker
	requests loop.Chan[*request]

	Supervisor
	self     *Self[struct{}]
	children *brood
	failures []failure  // to be restarted
	unserved []*request // taken from requests, and not yet answered
	restarts []time.Time
}

type failure struct {
	child *child
	cause error
}

// A request adds a child or, if that has no Start, removes it. A caller that
// gives up sets the answer itself.
type request struct {
	Child
	answer sched.Cell[ID]
}

func (r *request) adds() bool { return r.Start != nil }

func newSupervision(spec Supervisor, self *Self[struct{}]) *supervision {
	v := &supervision{fiber: sched.CurrentParker(), Supervisor: spec, self: self, children: newBrood()}
	for _, c := range spec.Children {
		v.children.add(c)
	}
	v.Children = nil
	self.locked(func() { self.supervision = v })
	return v
}

func (v *supervision) run(ctx context.Context) (err error) {
	for err == nil {
		if len(v.failures) > 0 {
			f := v.failures[0]
			v.failures = v.failures[1:]
			err = v.restart(ctx, f)
			continue
		}
		v.serve(ctx)
		v.self.locked(func() {
			if v.unread() == 0 {
				v.self.dropVacancies() // no Down is left to handle, so no restart is coming
			}
		})
		err = v.attend(ctx, loop.Case{})
	}
	return err
}

// end refuses the requests first, because a child may be waiting for its answer.
func (v *supervision) end() {
	v.requests.Close()
	for _, r := range v.unserved {
		r.answer.Set(ID{}, errSupervisorEnded)
	}
	v.stopAll(v.children.all())
}

func (v *supervision) unread() uint64 {
	added, _ := v.self.progress()
	return added - v.self.room.received()
}

// attend waits for a Down, a request or the other case. It notes every Down that has come,
// so that a request finds the children as its caller last saw them.
func (v *supervision) attend(ctx context.Context, other loop.Case) error {
	var r *request
	err := v.note(loop.Select(ctx, v.self.OnReceive(nil), v.requests.OnRecv(func(got *request, _ bool) { r = got }), other))
	for n := v.unread(); n > 0 && err == nil; n-- {
		_, err = v.self.Receive(ctx)
		err = v.note(err)
	}
	if r != nil {
		if r.adds() || err != nil {
			v.unserved = append(v.unserved, r)
		} else {
			v.remove(r)
		}
	}
	return err
}

// note acts on a receive's error if it is a Down, and otherwise returns it.
func (v *supervision) note(err error) error {
	var down Down
	if !errors.As(err, &down) {
		return err
	}
	v.self.locked(func() { delete(v.self.watchers, tieKey{down.Actor.key(), protocol.Parent}) })
	c := v.children.runningAs(down.Actor)
	if c == nil {
		return nil
	}
	v.children.ended(c)
	// An error that only wraps ErrStopped is about some other actor.
	normal := down.Reason == nil || down.Reason.Error() == ErrStopped.Error()
	if c.Restart == Temporary || c.Restart == Transient && normal {
		v.children.remove(c)
	} else {
		v.failures = append(v.failures, failure{c, err})
	}
	return nil
}

// serve adds the children that have been asked for.
func (v *supervision) serve(ctx context.Context) {
	for ; len(v.unserved) > 0 && ctx.Err() == nil; v.unserved = v.unserved[1:] {
		v.add(ctx, v.unserved[0])
		v.unserved[0] = nil
	}
}

func (v *supervision) add(ctx context.Context, r *request) {
	if v.children.named(r.Name) != nil {
		r.answer.Set(ID{}, fmt.Errorf("%w by another child", ErrNameTaken))
	}
	if r.answer.Ready() {
		return
	}
	c, start := v.children.add(r.Child), r.Start
	c.Start = func(ctx context.Context) (ID, error) {
		id, err := start(ctx)
		if err == nil && (id == ID{} || v.children.runningAs(id) != nil) {
			err = errors.New("it returned no new actor")
		}
		return id, err
	}
	err := v.start(ctx, c)
	if ctx.Err() != nil {
		r.answer.Set(ID{}, errSupervisorEnded)
	}
	if !r.answer.TrySet(c.id, err) || err != nil {
		v.dismiss(c)
	}
}

func (v *supervision) remove(r *request) {
	if v.children.named(r.Name) == nil {
		r.answer.Set(ID{}, fmt.Errorf("%w among its children", ErrNoActor))
	}
	for c := v.children.named(r.Name); c != nil; c = v.children.named(r.Name) {
		v.dismiss(c)
	}
	r.answer.Set(ID{}, nil)
}

func (v *supervision) dismiss(c *child) {
	v.stop(c)
	v.children.remove(c)
}

// restart deals with one failure, unless the child has been removed or restarted since.
func (v *supervision) restart(ctx context.Context, f failure) error {
	for f.child != nil && !f.child.removed() && !f.child.running() {
		if err := v.count(ctx, f); err != nil {
			return err
		}
		group := []*child{f.child}
		switch v.Strategy {
		case OneForAll:
			group = v.children.all()
		case RestForOne:
			group = f.child.andLater()
		}
		v.stopAll(group)
		if err := v.pause(ctx); err != nil {
			return err
		}
		f = v.startAll(ctx, group)
	}
	return nil
}

// count fails if one more restart is too many.
func (v *supervision) count(ctx context.Context, f failure) error {
	now := time.Now()
	for len(v.restarts) > 0 && now.Sub(v.restarts[0]) >= v.Within {
		v.restarts = v.restarts[1:]
	}
	v.restarts = append(v.restarts, now)
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(v.restarts) > v.MaxRestarts {
		return fmt.Errorf("%w: more than %d within %v, the last for %q: %w", ErrRestartLimit, max(v.MaxRestarts, 0), v.Within, f.child.Name, f.cause)
	}
	v.self.sys.node.Logger().Warn("rpcgen: a supervisor restarts a child", "child", f.child.Name, "error", f.cause)
	return nil
}

// pause waits out the delay. A Start may fail for ever, so meanwhile children can be
// removed, and added unless they would start before those that they depend on.
func (v *supervision) pause(ctx context.Context) (err error) {
	timer := loop.NewTimer(v.Delay)
	defer timer.Stop()
	loop.Yield() // a Start may also fail without waiting
	for over := false; !over && err == nil; {
		if err = v.attend(ctx, timer.OnFire(func() { over = true })); err == nil && v.Strategy == OneForOne {
			v.serve(ctx)
		}
	}
	return err
}

// startAll starts those of the children that have not been removed, up to the first that fails.
func (v *supervision) startAll(ctx context.Context, group []*child) failure {
	for _, c := range group {
		if c.removed() {
			continue
		}
		if err := v.start(ctx, c); err != nil {
			return failure{c, err}
		}
	}
	return failure{}
}

func (v *supervision) start(ctx context.Context, c *child) error {
	id, err := c.Start(context.WithValue(ctx, starting{}, true))
	if err != nil {
		return fmt.Errorf("start %q: %w", c.Name, err)
	}
	v.children.started(c, id)
	v.self.locked(func() {
		v.self.watch(id, protocol.Monitor)
		v.self.bind(id, protocol.Parent)
	})
	return nil
}

// stopAll stops the children, last first.
func (v *supervision) stopAll(group []*child) {
	for _, c := range slices.Backward(group) {
		if v.stop(c); c.Restart == Temporary {
			v.children.remove(c)
		}
	}
}

func (v *supervision) stop(c *child) {
	if !c.running() {
		return
	}
	s, id := v.self.sys, c.id
	v.children.ended(c)
	s.Stop(id)
	ctx, cancel := sched.WithTimeout(context.Background(), sched.CurrentHost(), v.StopTimeout)
	defer cancel()
	if _ = s.Wait(ctx, id); ctx.Err() != nil {
		s.node.Logger().Warn("rpcgen: a supervisor's child has not ended after being stopped", "child", c.Name)
	}
}
