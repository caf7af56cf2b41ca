package actor_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// emigrate moves new actors from the node "home" to "away", which home sends nothing to.
func (c *cluster) emigrate(prefix string, count int) (refs []ref) {
	c.do("home", func(ctx context.Context, s *actor.System) {
		moves := loop.NewScope(ctx)
		for i := range count {
			a := must(c.counted.Spawn(s, sample.Tally{}, actor.Named(fmt.Sprint(prefix, i))))
			refs = append(refs, a)
			moves.Go(func(ctx context.Context) error { return s.Move(ctx, a.ID, "away") })
		}
		check(moves.Wait())
	})
	return refs
}

func TestTheOldNodeForgetsActorsThatEndElsewhere(t *testing.T) {
	for name, options := range map[string][]actor.Option{
		"open":               nil,
		"open only to moves": {actor.Access(rpc.Allow("web")), actor.HostAccess(rpc.Callbacks(true))},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, func(w *sim.World) {
				c := newCluster(w, "home")
				c.add("away", nil, options...)
				refs := c.emigrate("t", actor.SweepSize+10)
				living, failed, returned := refs[0], refs[1], refs[2:]
				check(failed.TrySend(c.systems["away"], sample.Quit{Why: "boom"}))
				for _, a := range returned {
					check(a.TrySend(c.systems["away"], sample.Quit{}))
				}
				w.Sleep(2 * time.Minute)
				if got, want := c.systems["home"].Footprint(), (actor.Footprint{Places: 2, Names: 1}); got != want {
					w.Fatalf("got %+v, want %+v", got, want)
				}
				if options != nil {
					return
				}
				c.ask("home", living)
				c.do("home", func(ctx context.Context, s *actor.System) {
					if a, b := s.Wait(ctx, failed.ID), s.Wait(ctx, returned[0].ID); !errors.Is(a, errors.New("boom")) || b != nil {
						w.Errorf("the reasons are %v and %v", a, b)
					}
				})
			}, sim.Seeds(1))
		})
	}
}

func TestReferencesOutlastSweeps(t *testing.T) {
	for name, options := range map[string][]rpc.NodeOption{"of this release": nil, "of the first release": withoutCensus} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, func(w *sim.World) {
				c := newCluster(w, "home", "next", "client")
				c.add("away", options)
				refs := c.emigrate("t", actor.SweepSize)
				c.do("away", func(ctx context.Context, s *actor.System) {
					check(s.Move(ctx, refs[0].ID, "next"))
					check(refs[1].Send(ctx, s, sample.Quit{}))
				})
				w.Sleep(2 * time.Minute)
				if names := c.systems["home"].Footprint().Names; names != len(refs)-1 {
					w.Fatalf("%d names are left of %d", names, len(refs))
				}
				w.Partition(c.nodes["home"])
				w.Sleep(10 * time.Minute)
				w.Heal()
				w.Sleep(time.Minute)
				c.ask("client", refs[0])
				c.ask("client", refs[2])
			}, sim.Seeds(1))
		})
	}
}

func TestASavedActorThatIsStoppedLeavesNoMonitor(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "a", "b")
		for _, name := range []string{"a", "b"} {
			target := must(actor.Spawn(c.systems[name], idle))
			c.do("a", func(ctx context.Context, s *actor.System) {
				a := must(c.counted.Spawn(s, sample.Tally{}))
				check(a.Send(ctx, s, sample.Ping{From: target}))
				must(actor.Ask(ctx, s, a, get))
				must(s.Save(ctx, a.ID))
				s.Stop(a.ID)
			})
			w.Sleep(time.Second)
			if got := c.systems[name].Footprint(); got != (actor.Footprint{}) {
				w.Fatalf("%s keeps %+v", name, got)
			}
		}
	}, sim.Seeds(2))
}

func TestWaitsThatGiveUpOnASavedActorLeaveNothing(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "home", "other")
		a, _ := c.save("home")
		var reason error
		patient := c.start("other", func(ctx context.Context, s *actor.System) { reason = s.Wait(ctx, a.ID) })
		c.do("other", func(ctx context.Context, s *actor.System) {
			for range 20 {
				ctx, cancel := context.WithTimeout(ctx, time.Duration(1+w.Rand().IntN(5))*time.Millisecond)
				_ = s.Wait(ctx, a.ID)
				cancel()
			}
		})
		w.Sleep(time.Second)
		if got := c.systems["other"].Footprint().Signals; got != 1 {
			w.Fatalf("%d signals are queued for one wait", got)
		}
		c.systems["home"].Stop(a.ID)
		if patient(); !errors.Is(reason, actor.ErrStopped) {
			w.Fatalf("got %v", reason)
		}
	}, sim.Seeds(5))
}

func TestABusyOutboxForgetsItsSenders(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "a", "b")
		slow := must(actor.Spawn(c.systems["b"], func(ctx context.Context, self *self) (err error) {
			for ; err == nil; err = loop.Sleep(ctx, time.Second) {
				_, _ = self.Receive(ctx)
			}
			return err
		}, actor.Mailbox(1)))
		c.do("a", func(ctx context.Context, s *actor.System) {
			for i := range 50 {
				a := must(c.counted.Spawn(s, sample.Tally{Next: slow}))
				check(errors.Join(a.Send(ctx, s, sample.Add{}), a.Send(ctx, s, sample.Quit{})))
				if i >= 5 {
					check(loop.Sleep(ctx, time.Second))
				}
			}
			if got := s.Footprint().Senders; got == 0 || got > 12 {
				w.Errorf("the outbox knows %d senders", got)
			}
		})
	}, sim.Seeds(1))
}
