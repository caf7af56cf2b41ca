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

// Three nodes send to a relay, which passes everything on to a sink, while both
// are moved about. With patience nothing may be lost, and without it nothing unseen.
func TestOrderAndLossUnderFaultsAndMoves(t *testing.T) {
	for _, patience := range []time.Duration{time.Minute, 0} {
		t.Run(fmt.Sprint("patience ", patience), func(t *testing.T) {
			sim.Run(t, func(w *sim.World) { relayUnderFaults(w, patience) }, sim.Seeds(25))
		})
	}
}

func relayUnderFaults(w *sim.World, patience time.Duration) {
	const each = 30
	names, systems, dead := []string{"a", "b", "c"}, map[string]*actor.System{}, map[sample.Add]error{}
	var relay, sink ref
	for _, name := range names {
		w.Node(name, func(n *sim.Node) {
			s := actor.NewSystem(n.RPC(), actor.Patience(patience), actor.OnDeadLetter(func(d actor.DeadLetter) {
				if add, ok := d.Message.(sample.Add); ok {
					dead[add] = d.Err
				}
			}))
			tallier.Register(s)
			if systems[name] = s; name == "a" {
				sink = must(tallier.Spawn(s, sample.Tally{}, actor.Mailbox(3)))
				relay = must(tallier.Spawn(s, sample.Tally{Next: sink}, actor.Mailbox(4)))
			}
			n.Go(func(ctx context.Context, _ *rpc.Node) error {
				ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
				defer cancel()
				for i := range each {
					check(loop.Sleep(ctx, time.Duration(1+w.Rand().IntN(20))*time.Millisecond))
					check(relay.Send(ctx, s, sample.Add{From: name, N: i}))
				}
				return s.Flush(ctx)
			})
			n.Go(func(ctx context.Context, _ *rpc.Node) error {
				for range 4 {
					check(loop.Sleep(ctx, time.Duration(1+w.Rand().IntN(80))*time.Millisecond))
					brief, cancel := context.WithTimeout(ctx, time.Duration(1+w.Rand().IntN(200))*time.Millisecond)
					_ = s.Move(brief, []ref{relay, sink}[w.Rand().IntN(2)].ID, names[w.Rand().IntN(3)]) // it may fail at any point
					cancel()
				}
				return nil
			})
		})
	}
	w.Chaos(sim.NetworkFaults)
	w.Wait()
	w.Calm()
	w.Sleep(40 * time.Second)
	var tally *sample.Tally
	systems["a"].Node().Go(func(ctx context.Context) { tally = new(must(actor.Ask(ctx, systems["a"], sink, get))) })
	w.Until(time.Minute, func() bool { return tally != nil })
	next, arrived := map[string]int{}, map[sample.Add]bool{}
	for _, add := range tally.Adds {
		if add.N < next[add.From] {
			w.Fatalf("%v came twice or out of order", add)
		}
		next[add.From], arrived[add] = add.N+1, true
	}
	for _, name := range names {
		for i := range each {
			add := sample.Add{From: name, N: i}
			if err := dead[add]; err != nil && patience > 0 || arrived[add] == (err != nil) && !errors.Is(err, actor.ErrUncertain) {
				w.Fatalf("%v: arrived %v, dead letter %v", add, arrived[add], err)
			}
		}
	}
}

func TestAMonitorOutlastsFaultsAndSeesACrash(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var target ref
		var reason error
		far := w.Node("far", func(n *sim.Node) { target = must(actor.Spawn(actor.NewSystem(n.RPC()), idle)) })
		w.Node("near", func(n *sim.Node) {
			s := actor.NewSystem(n.RPC(), actor.Patience(time.Minute))
			n.RPC().Go(func(ctx context.Context) {
				check(loop.Sleep(ctx, time.Millisecond))
				reason = s.Wait(ctx, target.ID)
			})
		})
		w.Chaos(sim.Breaks | sim.Delays)
		w.Sleep(2 * time.Second)
		if reason != nil {
			w.Fatalf("a living actor was reported: %v", reason)
		}
		if []func(){far.Crash, far.Kill}[w.Choose(2)](); w.Choose(2) == 0 {
			far.Restart()
		}
		w.Until(2*time.Minute, func() bool { return errors.Is(reason, actor.ErrNodeLost) })
	}, sim.Seeds(20))
}

func TestAFullMailboxEndsInAnError(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Client("only", func(ctx context.Context, node *rpc.Node) error {
			s := actor.NewSystem(node)
			stuck := must(actor.Spawn(s, idle, actor.Mailbox(1)))
			check(stuck.TrySend(s, sample.Add{}))
			for _, err := range []error{stuck.TrySend(s, sample.Add{}), stuck.Send(ctx, s, sample.Add{})} {
				if !errors.Is(err, actor.ErrFull) {
					w.Fatalf("got %v", err)
				}
			}
			return nil
		})
	}, sim.Seeds(1))
}

// The node that saved the actor is cut off while it is restored, or has restarted.
func TestRestoreWithoutTheSaver(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "old", "new")
		a, data := c.save("old")
		if old := c.nodes["old"]; w.Choose(2) == 0 {
			w.Partition(old)
		} else {
			old.Crash()
			old.Restart()
		}
		c.wantRestore("new", data, nil)
		w.Heal()
		if tally := c.ask("old", a); tally.Downs != 7 {
			w.Fatalf("got %v", tally)
		}
	}, sim.Seeds(10))
}

func TestTheOldNodeCanGoAsSoonAsAMoveReturns(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		c := newCluster(w, "old", "new", "sender")
		a := must(c.counted.Spawn(c.systems["old"], sample.Tally{}))
		c.ask("sender", a)
		w.SetLink(sim.Link{From: c.nodes["old"], To: c.nodes["sender"], Latency: 200 * time.Millisecond})
		c.do("old", func(ctx context.Context, s *actor.System) { check(s.Move(ctx, a.ID, "new")) })
		if places := c.systems["sender"].Footprint().Places; places != 1 {
			w.Fatalf("the sender knows %d places", places)
		}
		c.nodes["old"].Crash()
		c.ask("sender", a)
	}, sim.Seeds(5))
}
