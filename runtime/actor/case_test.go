package actor_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// A simSite is a simulated node, whose system is there once the world has run.
type simSite struct {
	*actor.System
	node *sim.Node
	dead []actor.DeadLetter
}

func newSimSite(w *sim.World, name string) *simSite {
	s := new(simSite)
	s.node = w.Node(name, func(n *sim.Node) {
		s.System = actor.NewSystem(n.RPC(), actor.OnDeadLetter(func(d actor.DeadLetter) { s.dead = append(s.dead, d) }))
		tallier.Register(s.System)
		selector.Register(s.System)
	})
	return s
}

// simulate runs test on node a, beside node b.
func simulate(t *testing.T, seeds int, test func(ctx context.Context, w *sim.World, a, b *simSite)) {
	t.Helper()
	sim.Run(t, func(w *sim.World) {
		a, b := newSimSite(w, "a"), newSimSite(w, "b")
		w.Sleep(time.Second)
		a.node.Go(func(ctx context.Context, _ *rpc.Node) error { test(ctx, w, a, b); return nil })
	}, sim.Seeds(seeds))
}

// selector is a tallier that only ever waits in Select, beside a busy timer.
var selector = actor.Define("selector", sample.TallyCodec(), func(ctx context.Context, self *self, tally *sample.Tally) error {
	timer := loop.NewTimer(0)
	defer timer.Stop()
	cases := []loop.Case{timer.OnFire(func() { timer.Reset(3 * time.Millisecond) }), self.OnReceive(func(msg sample.Msg) {
		switch msg := msg.(type) {
		case sample.Add:
			tally.Adds = append(tally.Adds, msg)
		case sample.Get:
			check(msg.Reply.Send(ctx, self, *tally))
		}
	})}
	for {
		if err := loop.Select(ctx, cases...); err != nil {
			return err
		}
	}
})

func TestAnActorInSelectMovesAndIsSavedWithNothingLost(t *testing.T) {
	simulate(t, 10, func(ctx context.Context, w *sim.World, a, _ *simSite) {
		r := must(selector.Spawn(a.System, sample.Tally{}, actor.Mailbox(4)))
		scope := loop.NewScope(ctx)
		scope.Go(func(ctx context.Context) error {
			for i := range 100 {
				check(r.Send(ctx, a, sample.Add{N: i}))
				check(loop.Sleep(ctx, time.Duration(w.Rand().IntN(3))*time.Millisecond))
			}
			return nil
		})
		check(a.Move(ctx, r.ID, "b"))
		if a.Move(ctx, r.ID, "nowhere") == nil {
			w.Errorf("a move to nowhere succeeded")
		}
		check(a.Move(ctx, r.ID, "a"))
		must(selector.Restore(ctx, a.System, must(a.Save(ctx, r.ID))))
		check(scope.Wait())
		wantAdds(t, must(actor.Ask(ctx, a, r, get)), 100)
		a.Stop(r.ID)
		wantError(t, a.Wait(ctx, r.ID), actor.ErrStopped)
	})
}

func TestSelectFailsAsReceiveDoes(t *testing.T) {
	for _, ownContext := range []bool{true, false} {
		simulate(t, 5, func(ctx context.Context, w *sim.World, a, _ *simSite) {
			var errs []error
			other := must(actor.Spawn(a.System, func(ctx context.Context, self *self) error {
				_, err := self.ReceiveWithin(ctx, time.Second)
				return err
			}))
			r := must(actor.Spawn(a.System, func(own context.Context, self *self) error {
				self.Monitor(other.ID)
				for range 3 {
					errs = append(errs, loop.Select(map[bool]context.Context{true: own, false: ctx}[ownContext],
						self.OnReceive(func(msg sample.Msg) { w.Errorf("got %v", msg) })))
				}
				return nil
			}))
			check(loop.Sleep(ctx, time.Minute))
			a.Stop(r.ID)
			wantError(t, a.Wait(ctx, r.ID), actor.ErrStopped)
			if wantError(t, errs[0], actor.ErrTimeout); !errors.As(errs[0], new(actor.Down)) {
				w.Errorf("got %v, want a Down", errs[0])
			}
			wantError(t, errs[1], actor.ErrStopped)
			wantError(t, errs[2], actor.ErrStopped)
		})
	}
}

func TestALosingCaseLeavesMessagesInOrder(t *testing.T) {
	simulate(t, 5, func(ctx context.Context, _ *sim.World, a, _ *simSite) {
		var tally sample.Tally
		r := must(actor.Spawn(a.System, func(ctx context.Context, self *self) error {
			must(actor.ReceiveAs[sample.Quit](ctx, self, actor.Forever, nil)) // skips the first ten
			ready := loop.NewChan[int](0)
			ready.Close()
			for len(tally.Adds) < 20 {
				check(loop.Select(ctx, ready.OnRecv(nil), self.OnReceive(func(msg sample.Msg) { tally.Adds = append(tally.Adds, msg.(sample.Add)) })))
			}
			return nil
		}))
		for i := range 20 {
			if i == 10 {
				check(r.Send(ctx, a, sample.Quit{}))
			}
			check(r.Send(ctx, a, sample.Add{N: i}))
		}
		check(a.Wait(ctx, r.ID))
		wantAdds(t, tally, 20)
	})
}

func TestAnIdleMailboxKeepsNothingOfItsSelects(t *testing.T) {
	s, ctx := newSite(t, rpc.NewKey(), false), bounded(t)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const selects = 30000
	var (
		items loop.Chan[int]
		grown int64
	)
	r := must(actor.Spawn(s.System, func(ctx context.Context, self *self) error {
		var never loop.Timer
		before := heap()
		for range selects {
			check(loop.Select(ctx, self.OnReceive(nil), never.OnFire(nil), items.OnRecv(nil)))
		}
		grown = heap() - before
		never.Stop()
		return nil
	}))
	check(s.Node().Do(ctx, func(ctx context.Context) error {
		for range selects {
			loop.Yield()
			check(items.Send(ctx, 0))
		}
		return nil
	}))
	if check(s.Wait(ctx, r.ID)); grown > 32*selects {
		t.Errorf("the heap grew by %d bytes", grown)
	}
}

func TestShutdownDoesNotWaitForAnActorInSelect(t *testing.T) {
	simulate(t, 3, func(ctx context.Context, w *sim.World, _, b *simSite) {
		got, start := 0, time.Now()
		r := must(actor.Spawn(b.System, func(ctx context.Context, self *self) (err error) {
			for err == nil {
				err = loop.Select(ctx, self.OnReceive(func(sample.Msg) { check(loop.Sleep(ctx, time.Millisecond)); got++ }))
			}
			return err
		}))
		for range 10 {
			check(r.Send(ctx, b, sample.Add{}))
		}
		if err := b.Node().Shutdown(ctx); err != nil || got != 10 || time.Since(start) > time.Second {
			w.Errorf("Shutdown returned %v after %v and %d messages", err, time.Since(start), got)
		}
	})
}
