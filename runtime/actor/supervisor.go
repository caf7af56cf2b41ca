package actor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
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
	// Name is for logs and errors.
	Name string
	// Start spawns the actor, on any node, or another supervisor. A restarted child
	// is a new actor, which others find by giving it the same [Named].
	Start   func(ctx context.Context) (ID, error)
	Restart Restart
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
	// Children start in this order, and stop in reverse.
	Children []Child
}

// Supervise spawns a supervisor, and waits until it has started its children. They
// are stopped when it ends, or its node is lost. After an error, nothing is left running.
func Supervise(ctx context.Context, s *System, spec Supervisor, options ...SpawnOption) (ID, error) {
	if spec.Strategy > RestForOne || spec.Within < 0 {
		return ID{}, errors.New("actor: a supervisor needs a known strategy, and a time that is not negative")
	}
	for _, child := range spec.Children {
		if child.Start == nil || child.Restart > Temporary {
			return ID{}, fmt.Errorf("actor: the child %q needs a Start function and a known Restart", child.Name)
		}
	}
	spec.MaxRestarts, spec.Within, spec.StopTimeout = cmp.Or(spec.MaxRestarts, 3), cmp.Or(spec.Within, 5*time.Second), cmp.Or(spec.StopTimeout, 5*time.Second)
	spec.Children = slices.Clone(spec.Children)
	var started sched.Cell[struct{}]
	ref, err := spawn(s, silent, func(ctx context.Context, self *Self[struct{}]) error {
		v := supervision{Supervisor: spec, self: self, index: map[key]int{}, running: make([]ID, len(spec.Children)), done: make([]bool, len(spec.Children))}
		err := errors.New("a child's Start did not return")
		defer func() { started.Set(struct{}{}, err) }()
		defer v.stop(0)
		if _, err = v.start(ctx, 0, len(v.Children)); err != nil {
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

type supervision struct {
	Supervisor
	self     *Self[struct{}]
	running  []ID        // zero for a child that is not running
	index    map[key]int // into running
	done     []bool      // not to be started again
	restarts []time.Time
}

func (v *supervision) run(ctx context.Context) error {
	for {
		v.self.locked(func() {
			if added, _ := v.self.progress(); added == v.self.room.received() {
				v.self.dropVacancies() // no Down is left to handle, so no restart is coming
			}
		})
		_, err := v.self.Receive(ctx)
		var down Down
		if !errors.As(err, &down) {
			return err
		}
		v.self.locked(func() { delete(v.self.watchers, tieKey{down.Actor.key(), protocol.Parent}) })
		i, ok := v.index[down.Actor.key()]
		if !ok {
			continue
		}
		v.forget(i)
		// An error that only wraps ErrStopped is about some other actor.
		normal := down.Reason == nil || down.Reason.Error() == ErrStopped.Error()
		if restart := v.Children[i].Restart; restart == Temporary || restart == Transient && normal {
			v.done[i] = true
			continue
		}
		for err != nil {
			if err := v.prepareRestart(ctx, i, err); err != nil {
				return err
			}
			if v.Strategy == OneForOne {
				i, err = v.start(ctx, i, i+1)
			} else {
				i, err = v.start(ctx, 0, len(v.Children))
			}
		}
	}
}

// prepareRestart counts the end of child i, and stops those that go with it.
func (v *supervision) prepareRestart(ctx context.Context, i int, cause error) error {
	now, name := time.Now(), v.Children[i].Name
	for len(v.restarts) > 0 && now.Sub(v.restarts[0]) >= v.Within {
		v.restarts = v.restarts[1:]
	}
	v.restarts = append(v.restarts, now)
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(v.restarts) > v.MaxRestarts {
		return fmt.Errorf("%w: more than %d within %v, the last for %q: %w", ErrRestartLimit, max(v.MaxRestarts, 0), v.Within, name, cause)
	}
	v.self.sys.node.Logger().Warn("rpcgen: a supervisor restarts a child", "child", name, "error", cause)
	switch v.Strategy {
	case OneForAll:
		v.stop(0)
	case RestForOne:
		v.stop(i)
	}
	return loop.Sleep(ctx, v.Delay)
}

// start starts the children in a range that should run and do not, up to the first that fails.
func (v *supervision) start(ctx context.Context, from, to int) (failed int, _ error) {
	ctx = context.WithValue(ctx, starting{}, true)
	for i := from; i < to; i++ {
		child := v.Children[i]
		if v.done[i] || v.running[i] != (ID{}) {
			continue
		}
		id, err := child.Start(ctx)
		if err != nil {
			return i, fmt.Errorf("start %q: %w", child.Name, err)
		}
		v.running[i], v.index[id.key()] = id, i
		v.self.locked(func() {
			v.self.watch(id, protocol.Monitor)
			v.self.bind(id, protocol.Parent)
		})
	}
	return 0, nil
}

func (v *supervision) forget(i int) {
	delete(v.index, v.running[i].key())
	v.running[i] = ID{}
}

// stop ends the children from first on, last first.
func (v *supervision) stop(first int) {
	s := v.self.sys
	for i := len(v.running) - 1; i >= first; i-- {
		id := v.running[i]
		if id == (ID{}) {
			continue
		}
		v.forget(i)
		v.done[i] = v.Children[i].Restart == Temporary
		s.Stop(id)
		ctx, cancel := sched.WithTimeout(context.Background(), sched.CurrentHost(), v.StopTimeout)
		if _ = s.Wait(ctx, id); ctx.Err() != nil {
			s.node.Logger().Warn("rpcgen: a supervisor's child has not ended after being stopped", "child", v.Children[i].Name)
		}
		cancel()
	}
}
