package actor_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// A nursery makes children that log their starts and ends, and fail at their first message.
type nursery struct {
	sys     *actor.System
	log     string
	running map[string]ref
}

func newNursery(s *simSite) *nursery { return &nursery{sys: s.System, running: map[string]ref{}} }

func (n *nursery) child(name string, restart actor.Restart) actor.Child {
	return actor.Child{Name: name, Restart: restart, Start: func(context.Context) (actor.ID, error) {
		r, err := actor.Spawn(n.sys, func(ctx context.Context, self *self) error {
			_, _ = self.Receive(ctx)
			n.log += "-" + name
			delete(n.running, name)
			return errors.New("failed")
		}, actor.Named(name))
		if err == nil {
			n.log, n.running[name] = n.log+"+"+name, r
		}
		return r.ID, err
	}}
}

func (n *nursery) fail(ctx context.Context, name string) {
	if r, ok := n.running[name]; ok {
		_ = r.Send(ctx, n.sys, sample.Quit{})
		_ = n.sys.Wait(ctx, r.ID)
	}
}

func TestAddedChildrenFollowTheStrategy(t *testing.T) {
	for strategy, want := range map[actor.Strategy]string{
		actor.OneForOne:  "+a+b+t+c -b+d +b -c -d-t-b-a",
		actor.OneForAll:  "+a+b+t+c -b-c-t-a+a+b+c+d  -c -d-b-a",
		actor.RestForOne: "+a+b+t+c -b-c-t+b+c+d  -c -d-b-a",
	} {
		simulate(t, 10, func(ctx context.Context, w *sim.World, a, _ *simSite) {
			n := newNursery(a)
			id := must(actor.Supervise(ctx, a.System, actor.Supervisor{Strategy: strategy, Delay: time.Second, Children: []actor.Child{n.child("a", actor.Permanent)}}))
			must(a.AddChild(ctx, id, n.child("b", actor.Transient)))
			must(a.AddChild(ctx, id, n.child("t", actor.Temporary)))
			must(a.AddChild(ctx, id, n.child("c", actor.Permanent)))
			n.log += " "
			n.fail(ctx, "b")
			must(a.AddChild(ctx, id, n.child("d", actor.Temporary)))
			n.log += " "
			check(loop.Sleep(ctx, time.Minute))
			n.log += " "
			check(a.RemoveChild(ctx, id, "c"))
			check(loop.Sleep(ctx, time.Minute))
			n.log += " "
			a.Stop(id)
			if wantError(t, a.Wait(ctx, id), actor.ErrStopped); n.log != want {
				w.Errorf("strategy %d: got %q, want %q", strategy, n.log, want)
			}
		})
	}
}

func TestBadRequestsLeaveASupervisorAsItWas(t *testing.T) {
	simulate(t, 3, func(ctx context.Context, w *sim.World, a, b *simSite) {
		n := newNursery(a)
		id := must(actor.Supervise(ctx, a.System, actor.Supervisor{MaxRestarts: -1}))
		first := must(a.AddChild(ctx, id, n.child("a", actor.Permanent)))
		add := func(ctx context.Context, s *simSite, to actor.ID, start func(context.Context) (actor.ID, error)) error {
			_, err := s.AddChild(ctx, to, actor.Child{Name: "x", Start: start})
			return err
		}
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		good := n.child("x", actor.Permanent).Start
		_, taken := a.AddChild(ctx, id, n.child("a", actor.Temporary))
		for want, err := range map[string]error{
			"the name is taken":  taken,
			"needs a Start":      add(ctx, a, id, nil),
			"not a supervisor":   add(ctx, a, first, good),
			"on this node":       add(ctx, b, id, good),
			"among its children": a.RemoveChild(ctx, id, "x"),
			"no luck":            add(ctx, a, id, func(context.Context) (actor.ID, error) { return actor.ID{}, errors.New("no luck") }),
			"no new actor":       add(ctx, a, id, func(context.Context) (actor.ID, error) { return first, nil }),
			"wait for ever":      add(ctx, a, id, func(ctx context.Context) (actor.ID, error) { return actor.ID{}, add(ctx, a, id, good) }),
			"deadline": add(brief, a, id, func(ctx context.Context) (actor.ID, error) {
				check(loop.Sleep(ctx, 2*time.Second))
				return good(ctx)
			}),
		} {
			if !strings.Contains(fmt.Sprint(err), want) {
				w.Errorf("got %v, want %q", err, want)
			}
		}
		if check(loop.Sleep(ctx, time.Minute)); n.log != "+a+x-x" || a.Children(id) != 1 {
			w.Errorf("the log is %s, with %d children", n.log, a.Children(id))
		}
	})
}

func TestAChildThatCannotRestartCanBeRemoved(t *testing.T) {
	simulate(t, 3, func(ctx context.Context, w *sim.World, a, _ *simSite) {
		n := newNursery(a)
		id := must(actor.Supervise(ctx, a.System, actor.Supervisor{Strategy: actor.OneForAll, Delay: 10 * time.Second}))
		must(a.AddChild(ctx, id, n.child("a", actor.Permanent)))
		must(a.AddChild(ctx, id, n.child("b", actor.Permanent)))
		n.fail(ctx, "a")
		must(actor.Spawn(a.System, idle, actor.Named("a")))
		check(loop.Sleep(ctx, time.Minute))
		check(a.RemoveChild(ctx, id, "a"))
		if must(actor.Lookup[sample.Msg](ctx, a.System, "", "b")); n.log != "+a+b-a-b+b" {
			w.Errorf("the log is %s", n.log)
		}
	})
}

func TestRequestsRaceWithRestartsAndTheEnd(t *testing.T) {
	simulate(t, 40, func(ctx context.Context, w *sim.World, a, _ *simSite) {
		n, random := newNursery(a), w.Rand()
		pause := func() time.Duration { return time.Duration(random.IntN(3)) * time.Millisecond }
		id := must(actor.Supervise(ctx, a.System, actor.Supervisor{Strategy: actor.Strategy(random.IntN(3)), MaxRestarts: random.IntN(30), Delay: pause()}))
		scope := loop.NewScope(ctx)
		for i := range 4 {
			scope.Go(func(ctx context.Context) error {
				for range 20 {
					var err error
					switch name := fmt.Sprint(random.IntN(5)); random.IntN(4) {
					case 0:
						n.fail(ctx, name)
					case 1:
						err = a.RemoveChild(ctx, id, name)
					default:
						_, err = a.AddChild(ctx, id, n.child(name, actor.Restart(random.IntN(3))))
					}
					if err != nil && !errors.Is(err, actor.ErrNoActor) && !strings.Contains(err.Error(), "by another child") {
						return err
					}
					check(loop.Sleep(ctx, pause()))
				}
				if i == 0 {
					a.Stop(id)
				}
				return nil
			})
		}
		check(scope.Wait())
		if _ = a.Wait(ctx, id); len(n.running) > 0 || a.Footprint() != (actor.Footprint{}) {
			w.Errorf("%v still run, and the node keeps %+v", n.running, a.Footprint())
		}
	})
}

func TestEndedChildrenLeaveNoTrace(t *testing.T) {
	simulate(t, 3, func(ctx context.Context, w *sim.World, a, _ *simSite) {
		n := newNursery(a)
		id := must(actor.Supervise(ctx, a.System, actor.Supervisor{}))
		for i := range 20 {
			must(a.AddChild(ctx, id, n.child("again", actor.Temporary)))
			must(a.AddChild(ctx, id, n.child(fmt.Sprint(i), actor.Permanent)))
			check(a.RemoveChild(ctx, id, fmt.Sprint(i)))
			n.fail(ctx, "again")
		}
		start := time.Now()
		_, err := actor.Lookup[sample.Msg](ctx, a.System, "", "again")
		if wantError(t, err, actor.ErrNoActor); a.Children(id) != 0 || time.Since(start) > 0 {
			w.Errorf("%d children are left after %v", a.Children(id), time.Since(start))
		}
	})
}

func TestGoroutinesAddManyChildren(t *testing.T) {
	s, ctx := newSite(t, rpc.NewKey(), false), bounded(t)
	id := must(actor.Supervise(ctx, s.System, actor.Supervisor{}))
	scope := loop.NewScope(ctx)
	for range 4 {
		scope.Go(func(ctx context.Context) error {
			for range 250 {
				must(s.AddChild(ctx, id, actor.Child{Start: func(context.Context) (actor.ID, error) {
					return must(actor.Spawn(s.System, idle)).ID, nil
				}}))
			}
			return nil
		})
	}
	if check(scope.Wait()); s.Children(id) != 1000 {
		t.Errorf("it has %d children", s.Children(id))
	}
	s.Stop(id)
	wantError(t, s.Wait(ctx, id), actor.ErrStopped)
}
