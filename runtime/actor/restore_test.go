package actor_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func (c *cluster) save(name string) (a ref, data []byte) {
	c.do(name, func(ctx context.Context, s *actor.System) {
		a = must(c.counted.Spawn(s, sample.Tally{Downs: 7}, actor.Named("t")))
		data = must(s.Save(ctx, a.ID))
	})
	c.Until(time.Second, func() bool { return c.copies == 0 })
	return a, data
}

// orphan returns a saved actor whose home has crashed.
func (c *cluster) orphan() (ref, []byte) {
	c.add("home", nil)
	defer c.nodes["home"].Crash()
	return c.save("home")
}

func (c *cluster) restore(name string, data []byte) (err error) {
	c.do(name, func(ctx context.Context, s *actor.System) { _, err = c.counted.Restore(ctx, s, data) })
	return err
}

func (c *cluster) wantRestore(name string, data []byte, want error) {
	err := c.restore(name, data)
	if c.Sleep(time.Second); !errors.Is(err, want) || c.copies != 1 {
		c.Fatalf("on %s: got %v and %d copies, want %v", name, err, c.copies, want)
	}
}

func TestRestoreIsRefusedWhileAConnectedNodeRunsTheActor(t *testing.T) {
	closed := []actor.Option{actor.Access(rpc.Allow("web"))}
	for name, host := range map[string]struct {
		node   []rpc.NodeOption
		system []actor.Option
	}{
		"plain":                           {},
		"closed to others":                {system: closed},
		"of the first release":            {node: withoutCensus},
		"of the first release, for hosts": {withoutCensus, append(closed, actor.HostAccess(rpc.Callbacks(true)))},
	} {
		t.Run(name, func(t *testing.T) {
			sim.Run(t, func(w *sim.World) {
				c := newCluster(w, "other")
				c.add("host", host.node, host.system...)
				w.Node("bare", func(n *sim.Node) { n.RPC() })
				a, data := c.orphan()
				c.wantRestore("host", data, nil)
				if c.connect("other", "bare", "other"); w.Choose(2) == 0 {
					c.connect("other", "host")
				} else {
					c.connect("host", "other")
				}
				c.wantRestore("other", data, actor.ErrRunning)
				c.systems["host"].Stop(a.ID)
				w.Sleep(time.Second)
				c.wantRestore("other", data, nil)
			}, sim.Seeds(6))
		})
	}
}

func TestOneOfConcurrentRestoresSucceeds(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "a", "b", "c", "home")
		a, data := c.save("home")
		names := []string{"a", "a", "b", "c"}
		switch w.Choose(3) {
		case 0: // They meet only at the node that saved it.
		case 1:
			c.nodes["home"].Crash()
			c.connect("a", "b", "c")
			c.connect("c", "b", "a")
		case 2:
			names = append(names, "home")
			c.connect("a", "b", "c", "home")
			c.connect("home", "b", "c")
			c.connect("b", "c")
		}
		w.Chaos(sim.Delays)
		var waits []func()
		wins := 0
		for _, name := range names {
			waits = append(waits, c.start(name, func(ctx context.Context, s *actor.System) {
				check(loop.Sleep(ctx, time.Duration(w.Rand().IntN(3))*time.Millisecond))
				if _, err := c.counted.Restore(ctx, s, data); err == nil {
					wins++
				} else if !errors.Is(err, actor.ErrRunning) {
					w.Errorf("on %s: %v", name, err)
				}
			}))
		}
		for _, wait := range waits {
			wait()
		}
		for _, name := range names {
			c.ask(name, a)
		}
		if wins != 1 || c.copies != 1 {
			w.Fatalf("%d restores succeeded, and %d copies run", wins, c.copies)
		}
	}, sim.Seeds(60))
}

func TestConcurrentRestoresOverSockets(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	home, sites := newSite(t, key, true), []site{newSite(t, key, true), newSite(t, key, true), newSite(t, key, false)}
	data := must(home.Save(ctx, must(tallier.Spawn(home.System, sample.Tally{})).ID))
	check(home.Node().Shutdown(ctx))
	for i, s := range sites {
		for _, earlier := range sites[:i] {
			check(s.Node().Peer(earlier.addr).Connect(ctx))
		}
	}
	var (
		restores sync.WaitGroup
		wins     atomic.Int32
	)
	for _, s := range append(sites, sites...) {
		restores.Go(func() {
			if _, err := tallier.Restore(ctx, s.System, data); err == nil {
				wins.Add(1)
			} else if !errors.Is(err, actor.ErrRunning) {
				t.Error(err)
			}
		})
	}
	if restores.Wait(); wins.Load() != 1 {
		t.Errorf("%d restores succeeded", wins.Load())
	}
}

func TestARestoreSucceedsWhenItsRivalGivesUp(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "a", "b")
		_, data := c.orphan()
		c.connect("a", "b")
		c.start("a", func(ctx context.Context, s *actor.System) {
			// That is too short to find out that the home is gone.
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			if _, err := c.counted.Restore(ctx, s, data); err == nil {
				w.Errorf("the rival succeeded")
			}
		})
		w.Sleep(100 * time.Millisecond)
		c.wantRestore("b", data, nil)
	}, sim.Seeds(6))
}

func TestRestoreFindsAnActorThatIsMoving(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "a", "b", "c")
		a, data := c.orphan()
		c.wantRestore("a", data, nil)
		c.connect("c", "a", "b")
		w.Chaos(sim.Delays)
		moving := true
		c.start("a", func(ctx context.Context, s *actor.System) {
			for range 12 {
				_ = s.Move(ctx, a.ID, []string{"a", "b", "c"}[w.Rand().IntN(3)]) // a restore may be in its way
			}
			moving = false
		})
		for moving {
			if err := c.restore("c", data); !errors.Is(err, actor.ErrRunning) {
				w.Fatalf("got %v", err)
			}
			w.Sleep(time.Duration(w.Rand().IntN(2000)) * time.Microsecond)
		}
		if c.ask("c", a); c.copies != 1 {
			w.Fatalf("%d copies run", c.copies)
		}
	}, sim.Seeds(30))
}

func TestRestoreWaitsForANodeThatIsSilent(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "host", "other")
		_, data := c.orphan()
		c.wantRestore("host", data, nil)
		c.connect("other", "host")
		c.nodes["host"].Pause()
		var err error
		wait := c.start("other", func(ctx context.Context, s *actor.System) { _, err = c.counted.Restore(ctx, s, data) })
		w.Sleep(3 * time.Second)
		c.nodes["host"].Resume()
		if wait(); !errors.Is(err, actor.ErrRunning) {
			w.Fatalf("after a pause: %v", err)
		}
		w.Partition(c.nodes["host"])
		if err := c.restore("other", data); err != nil {
			w.Fatalf("without the host: %v", err)
		}
	}, sim.Seeds(4))
}

func TestRestoreFailsIfAConnectedNodeNeverAnswers(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "a")
		c.add("busy", []rpc.NodeOption{rpc.InterceptIncoming(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
			return ctx, nil, rpc.Errorf(rpc.Unavailable, "not now")
		})})
		a, data := c.save("a")
		c.connect("busy", "a")
		if err := c.restore("a", data); err == nil || !strings.Contains(err.Error(), "has not said") {
			w.Fatalf("got %v", err)
		}
		check(a.TrySend(c.systems["a"], sample.Add{}))
		c.nodes["busy"].Crash()
		c.wantRestore("a", data, nil)
		if tally := c.ask("a", a); len(tally.Adds) != 1 {
			w.Fatalf("got %v", tally)
		}
	}, sim.Seeds(2))
}

// A node that is shutting down takes no calls, but its actors work on.
func TestRestoreWaitsForANodeThatShutsDown(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "host", "other")
		_, data := c.orphan()
		c.wantRestore("host", data, nil)
		if w.Choose(2) == 0 {
			c.connect("other", "host")
		} else {
			c.connect("host", "other")
		}
		slow := must(actor.Spawn(c.systems["host"], func(ctx context.Context, _ *self) error { return loop.Sleep(ctx, 20*time.Second) }))
		check(slow.TrySend(c.systems["host"], sample.Add{}))
		w.Client("operator", func(ctx context.Context, _ *rpc.Node) error { return c.systems["host"].Node().Shutdown(ctx) })
		w.Sleep(time.Second)
		c.wantRestore("other", data, nil)
	}, sim.Seeds(6))
}

func TestASupervisorRestoresAnActorAgain(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "home", "host", "other")
		a, data := c.save("home")
		c.connect("other", "host")
		c.do("host", func(ctx context.Context, s *actor.System) {
			must(actor.Supervise(ctx, s, actor.Supervisor{Delay: time.Second, Children: []actor.Child{{Start: func(ctx context.Context) (actor.ID, error) {
				r, err := c.counted.Restore(ctx, s, data)
				return r.ID, err
			}}}}))
		})
		for range 2 {
			c.ask("home", a)
			check(a.TrySend(c.systems["home"], sample.Quit{Why: "boom"}))
			w.Sleep(10 * time.Second)
			c.wantRestore("other", data, actor.ErrRunning)
		}
	}, sim.Seeds(4))
}

func TestReferencesFindAnActorThatIsRestoredAfterItsEnd(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "home", "first", "second", "client")
		a, data := c.save("home")
		c.wantRestore("first", data, nil)
		c.do("home", func(ctx context.Context, s *actor.System) {
			check(a.Send(ctx, s, sample.Quit{}))
			check(s.Wait(ctx, a.ID))
		})
		c.wantRestore("second", data, nil)
		c.ask("client", a)
		c.ask("home", a)
	}, sim.Seeds(4))
}
