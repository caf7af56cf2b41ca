package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// A Strategy says which children a supervisor restarts when one has ended.
type Strategy uint8

const (
	// OneForOne restarts that child alone.
	OneForOne Strategy = iota
	// OneForAll stops the others, last first, and starts all again.
	OneForAll
	// RestForOne does so for that child and those after it.
	RestForOne
)

// A Restart says after which ends a child is restarted.
type Restart uint8

const (
	// Permanent children are restarted however they end.
	Permanent Restart = iota
	// Transient children are restarted unless they return nil or are stopped.
	Transient
	// Temporary children are never restarted.
	Temporary
)

// A Child is an actor under a supervisor.
type Child struct {
	// Name is for logs, errors and [System.RemoveChild].
	Name string
	// Start spawns the actor, on any node, or another supervisor. A restarted child
	// is a new actor, which others find by giving it the same [Named].
	Start   func(ctx context.Context) (ID, error)
	Restart Restart
}

func (c Child) check() error {
	if c.Start == nil || c.Restart > Temporary {
		return fmt.Errorf("actor: the child %q needs a Start function and a known Restart", c.Name)
	}
	return nil
}

// A Supervisor describes an actor that keeps others running.
type Supervisor struct {
	Strategy Strategy
	// After more than MaxRestarts within the time Within, the supervisor stops its
	// children and ends with [ErrRestartLimit]. A failed Start counts as one. The
	// defaults are 3 and five seconds, and a negative number allows none.
	MaxRestarts int
	Within      time.Duration
	// Delay is the pause before a restart.
	Delay time.Duration
	// StopTimeout is how long it waits for a child that it has stopped. The default is five seconds.
	StopTimeout time.Duration
	// Children start in this order, and stop in reverse. [System.AddChild] adds more.
	Children []Child
}

// Supervise spawns a supervisor, and waits until it has started its children. They
// are stopped when it ends, or its node is lost. After an error, nothing is left running.
func Supervise(ctx context.Context, s *System, spec Supervisor, options ...SpawnOption) (ID, error) {
	if spec.Strategy > RestForOne || spec.Within < 0 {
		return ID{}, errors.New("actor: a supervisor needs a known strategy, and a time that is not negative")
	}
	for _, child := range spec.Children {
		if err := child.check(); err != nil {
			return ID{}, err
		}
	}
	spec.MaxRestarts, spec.Within, spec.StopTimeout = cmp.Or(spec.MaxRestarts, 3), cmp.Or(spec.Within, 5*time.Second), cmp.Or(spec.StopTimeout, 5*time.Second)
	spec.Children = slices.Clone(spec.Children)
	var started sched.Cell[struct{}]
	ref, err := spawn(s, silent, func(ctx context.Context, self *Self[struct{}]) error {
		v := newSupervision(spec, self)
		err := errors.New("a child's Start did not return")
		defer func() { started.Set(struct{}{}, err) }()
		defer v.end()
		if err = v.startAll(ctx, v.children.all()).cause; err != nil {
			return nil // Supervise reports it
		}
		started.Set(struct{}{}, nil)
		return v.run(ctx)
	}, options)
	if err != nil {
		return ID{}, err
	}
	if err = started.Wait(ctx, "a supervisor's children to start"); err == nil {
		_, err = started.Outcome()
	}
	if err != nil {
		s.Stop(ref.ID)
		return ID{}, err
	}
	return ref.ID, nil
}

// AddChild has a supervisor of this node start one more child, which comes after the others and
// is supervised like them. It returns the child's first ID. If a restart is under way
// and the strategy is not [OneForOne], it waits for that.
//
// It fails with [ErrNameTaken] if the supervisor has a child of that name, which may be
// empty to avoid that, and with [ErrNoActor] if the supervisor has ended. A failed Start does
// not count as a restart. After an error, the supervisor does not keep the child.
//
// A supervisor that is itself restarted begins again with only its [Supervisor.Children].
func (s *System) AddChild(ctx context.Context, supervisor ID, child Child) (ID, error) {
	if err := child.check(); err != nil {
		return ID{}, err
	}
	id, err := s.askSupervisor(ctx, supervisor, &request{Child: child})
	if err != nil {
		return ID{}, fmt.Errorf("add the child %q to %v: %w", child.Name, supervisor, err)
	}
	return id, nil
}

// RemoveChild has a supervisor of this node stop and forget its children of that name, even if
// they are waiting to be restarted. The others are not restarted for it. It waits for the
// end up to the StopTimeout; if ctx ends first, the removal may go on.
//
// It fails with [ErrNoActor] if there is no such child. A child that has ended
// and is not to be restarted is forgotten without this.
func (s *System) RemoveChild(ctx context.Context, supervisor ID, name string) error {
	if _, err := s.askSupervisor(ctx, supervisor, &request{Child: Child{Name: name}}); err != nil {
		return fmt.Errorf("remove the child %q from %v: %w", name, supervisor, err)
	}
	return nil
}

func (s *System) askSupervisor(ctx context.Context, id ID, r *request) (ID, error) {
	v, err := s.supervisionOf(id)
	if err != nil {
		return ID{}, err
	}
	if err = v.requests.Send(ctx, r); err == nil {
		err = r.answer.Wait(ctx, "a supervisor")
	} else if errors.Is(err, loop.ErrChanClosed) {
		err = errSupervisorEnded
	}
	r.answer.Set(ID{}, err) // only the first answer counts
	return r.answer.Outcome()
}

var errSupervisorEnded = fmt.Errorf("%w: the supervisor has ended", ErrNoActor)

func (s *System) supervisionOf(id ID) (*supervision, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.cells.get(id.key()); {
	case c == nil:
		return nil, fmt.Errorf("%w on this node", ErrNoActor)
	case c.supervision == nil:
		return nil, errors.New("the actor is not a supervisor")
	case c.supervision.fiber == sched.CurrentParker():
		return nil, errors.New("a Start function that waits for its own supervisor would wait for ever")
	default:
		return c.supervision, nil
	}
}
