package actor_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestShutdownDeliversWhatIsQueued(t *testing.T) {
	hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
		sink := must(tallier.Spawn(there.System, sample.Tally{}, actor.Mailbox(50)))
		handled := make(chan struct{}, 500)
		relay := must(actor.Spawn(here.System, func(ctx context.Context, self *self) error {
			for {
				msg, err := self.Receive(ctx)
				if err = errors.Join(err, loop.Sleep(ctx, time.Microsecond)); err != nil {
					return err
				}
				check(sink.Send(ctx, self, msg))
				handled <- struct{}{}
			}
		}))
		for n := range 100 {
			check(relay.Send(ctx, here, sample.Add{From: "relay", N: n}))
		}
		for n := range 2000 {
			check(sink.Send(ctx, here, sample.Add{N: n}))
		}
		if err := here.Node().Shutdown(ctx); err != nil || len(here.dead) > 0 || len(handled) != 100 {
			t.Fatalf("%d handled, %d dead letters, error %v", len(handled), len(here.dead), err)
		}
		if here != there {
			wantAdds(t, must(actor.Ask(ctx, there, sink, get)), 2100)
		}
	})
}

func TestShutdownReportsALostNode(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var to ref
		far := w.Node("far", func(n *sim.Node) { to = must(actor.Spawn(actor.NewSystem(n.RPC()), idle)) })
		var s *actor.System
		w.Node("near", func(n *sim.Node) { s = actor.NewSystem(n.RPC()) })
		w.Sleep(time.Millisecond)
		far.Crash()
		w.Client("operator", func(ctx context.Context, _ *rpc.Node) error {
			check(to.Send(ctx, s, sample.Add{}))
			if err := s.Node().Shutdown(ctx); err == nil || !strings.Contains(err.Error(), "1 messages") {
				w.Errorf("got %v", err)
			}
			return nil
		})
	}, sim.Seeds(3))
}

func TestShutdownEndsWhateverActorsDo(t *testing.T) {
	for _, stuck := range []bool{false, true} {
		sim.Run(t, func(w *sim.World) {
			var far ref
			w.Node("far", func(n *sim.Node) {
				if s := actor.NewSystem(n.RPC()); stuck {
					far = must(actor.Spawn(s, idle, actor.Mailbox(1)))
				} else {
					far = must(tallier.Spawn(s, sample.Tally{}))
				}
			})
			var s *actor.System
			w.Node("near", func(n *sim.Node) { s = actor.NewSystem(n.RPC(), actor.OnDeadLetter(func(actor.DeadLetter) {})) })
			w.Sleep(time.Millisecond)
			w.Client("operator", func(ctx context.Context, _ *rpc.Node) error {
				must(actor.Spawn(s, func(ctx context.Context, self *self) error {
					for loop.Sleep(ctx, 200*time.Millisecond) == nil {
						_, _ = far.Send(ctx, self, sample.Add{}), self.Ref().Send(ctx, self, sample.Add{})
						_, _ = self.Receive(ctx)
					}
					return nil
				}))
				saved := must(tallier.Spawn(s, sample.Tally{}))
				must(s.Save(ctx, saved.ID))
				check(saved.Send(ctx, s, sample.Add{}))
				check(loop.Sleep(ctx, time.Second))
				start := time.Now()
				err := s.Node().Shutdown(ctx)
				if took := time.Since(start); (err != nil) != stuck || took > 40*time.Second || !stuck && took > 5*time.Second {
					w.Errorf("got %v after %v", err, took)
				}
				return nil
			})
		}, sim.Seeds(3))
	}
}

func TestReasonsOutlastACrowd(t *testing.T) {
	ctx, s := bounded(t), newSite(t, rpc.NewKey(), false)
	reasons, ids := []error{nil, errors.New("boom")}, make([]actor.ID, 10_000)
	for i := range ids {
		ids[i] = must(actor.Spawn(s.System, func(context.Context, *self) error { return reasons[i%2] })).ID
	}
	for i := len(ids) - 1; i >= 0; i-- {
		wantError(t, s.Wait(ctx, ids[i]), reasons[i%2])
	}
	wantError(t, s.Wait(ctx, actor.ID{Home: ids[0].Home, Serial: 1 << 40}), actor.ErrNoActor)
}

func TestAForgottenFailureIsNoSuccess(t *testing.T) {
	ctx, s := bounded(t), newSite(t, rpc.NewKey(), false)
	var first actor.ID
	for i := range 3000 {
		id := must(actor.Spawn(s.System, func(context.Context, *self) error { return errors.New(strings.Repeat("x", 4000+i%2)) })).ID
		if _ = s.Wait(ctx, id); i == 0 {
			first = id
		}
	}
	wantError(t, s.Wait(ctx, first), actor.ErrNoActor)
}

func TestAPanicsValueStaysInTheLog(t *testing.T) {
	hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
		a := must(actor.Spawn(there.System, func(ctx context.Context, self *self) error {
			must(self.Receive(ctx))
			panic("secret")
		}))
		_, err := actor.Ask(ctx, here, a, get)
		for _, err := range []error{err, here.Wait(ctx, a.ID)} {
			if text := err.Error(); strings.Contains(text, "secret") || !strings.Contains(text, "panic") {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAChainOfLinksNamesItsCause(t *testing.T) {
	ctx, s := bounded(t), newSite(t, rpc.NewKey(), false)
	last := must(actor.Spawn(s.System, func(context.Context, *self) error { return errors.New("boom") }))
	for range 200 {
		before := last
		last = must(actor.Spawn(s.System, func(ctx context.Context, self *self) error {
			self.Link(before.ID)
			return idle(ctx, self)
		}))
	}
	if text := s.Wait(ctx, last.ID).Error(); !strings.HasSuffix(text, "boom") || len(text) > 200 {
		t.Errorf("got %d bytes: %.200s", len(text), text)
	}
}

func TestLookupWaitsOutARestart(t *testing.T) {
	hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
		lookup := func() (ref, error) { return actor.Lookup[sample.Msg](ctx, here.System, there.addr, "t") }
		inner := actor.Supervisor{MaxRestarts: 1, Within: time.Hour, Delay: 20 * time.Millisecond, Children: []actor.Child{{
			Restart: actor.Transient,
			Start: func(ctx context.Context) (actor.ID, error) {
				if _, err := actor.Lookup[sample.Msg](ctx, there.System, "", "t"); !errors.Is(err, actor.ErrNoActor) {
					return actor.ID{}, errors.New("the name is not free")
				}
				r, err := tallier.Spawn(there.System, sample.Tally{}, actor.Named("t"))
				return r.ID, err
			},
		}}}
		must(actor.Supervise(ctx, there.System, actor.Supervisor{Delay: 20 * time.Millisecond, Children: []actor.Child{{
			Start: func(ctx context.Context) (actor.ID, error) { return actor.Supervise(ctx, there.System, inner) },
		}}}))
		for _, why := range []string{"once", "past the inner limit", ""} {
			r, err := lookup()
			if err != nil {
				t.Fatalf("before %q: %v", why, err)
			}
			check(r.Send(ctx, here, sample.Quit{Why: why}))
			_ = here.Wait(ctx, r.ID)
		}
		_, err := lookup()
		wantError(t, err, actor.ErrNoActor)
	})
}

// If each receive woke every sender, this would outlast its context.
func TestACrowdWaitsForOneSmallMailbox(t *testing.T) {
	const crowd = 6000
	ctx, s := bounded(t), newSite(t, rpc.NewKey(), false)
	sink := must(actor.Spawn(s.System, func(ctx context.Context, self *self) error {
		for range crowd {
			if _, err := self.Receive(ctx); err != nil {
				return err
			}
		}
		return nil
	}, actor.Mailbox(1)))
	check(s.Node().Do(ctx, func(context.Context) error {
		for range crowd {
			must(actor.Spawn(s.System, func(ctx context.Context, self *self) error { return sink.Send(ctx, self, sample.Add{}) }))
		}
		return nil
	}))
	wantError(t, s.Wait(ctx, sink.ID), nil)
}

// The new node commits, its answer is lost, and it restarts.
func TestAMoveInDoubtToANodeThatRestarts(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var old, next *sim.Node
		arrivals := 0
		jumper := actor.Define("tallier", sample.TallyCodec(), func(ctx context.Context, self *self, _ *sample.Tally) error {
			arrivals++
			w.Cut(next, old)
			return idle(ctx, self)
		})
		var s *actor.System
		old = w.Node("old", func(n *sim.Node) { s = actor.NewSystem(n.RPC()) })
		next = w.Node("next", func(n *sim.Node) {
			jumper.Register(actor.NewSystem(n.RPC(), actor.OnDeadLetter(func(actor.DeadLetter) {})))
		})
		w.Sleep(time.Millisecond)
		var (
			moved error
			tally *sample.Tally
		)
		s.Node().Go(func(ctx context.Context) {
			a := must(tallier.Spawn(s, sample.Tally{Adds: []sample.Add{{N: 0}}}))
			moved = s.Move(ctx, a.ID, "next")
			check(a.Send(ctx, s, sample.Add{N: 1}))
			tally = new(must(actor.Ask(ctx, s, a, get)))
		})
		w.Until(time.Minute, func() bool { return arrivals > 0 })
		w.Sleep(time.Duration(w.Choose(2)) * time.Minute)
		next.Crash()
		w.Break(old, next)
		next.Restart()
		w.Heal()
		w.Until(2*time.Minute, func() bool { return tally != nil })
		if arrivals != 1 || len(tally.Adds) != 2 || !errors.Is(moved, actor.ErrUncertain) {
			w.Fatalf("%d arrivals, the tally %v, and Move gave %v", arrivals, tally, moved)
		}
	}, sim.Seeds(10))
}

func TestAnActorShutsItsNodeDown(t *testing.T) {
	ctx, s, result := bounded(t), newSite(t, rpc.NewKey(), false), make(chan error, 1)
	must(actor.Spawn(s.System, func(ctx context.Context, self *self) error {
		check(self.Ref().Send(ctx, self, sample.Add{}))
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		result <- s.Node().Shutdown(ctx)
		return nil
	}))
	wantError(t, <-result, nil)
	wantError(t, s.deadLetter(ctx).Err, actor.ErrNoActor)
}
