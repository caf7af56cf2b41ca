package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/internal/mail"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestARestartedProcessIsANewMember(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		old := c.app.Self()
		c.Restart()
		w.Sleep(30 * time.Second)
		settle(w, "a b c", a, b, c)
		expect(w, a.events, "[-c +c]")
		expect(w, c.app.Self() == old, "false")
		expect(w, a.app.Members(), fmt.Sprint(c.app.Members()))
		a.do(func(ctx context.Context) error {
			_, err := mail.NewInboxClient(a.app.Peer(old)).Forward(ctx, cluster.Ref[mail.Inbox]{}, "")
			expect(w, rpc.NotExecuted(err), "true")
			return mentions(err, "has ended")
		})
	})
}

// Every open connection costs keep-alives.
func TestAnIdleMemberDialsEachOtherOnce(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		for _, p := range []*process{a, b, c} {
			expect(w, (*engine.Node)(p.rpc).Usage().Connections, "4") // two that it made, and two that it accepted
		}
	})
}

func TestLeaveAndJoinAgain(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		began := time.Now()
		c.do(c.app.Leave)
		settle(w, "a b", a, b)
		expect(w, c.app.Members(), "[]")
		c.do(func(ctx context.Context) error {
			return errors.Join(mentions(c.app.Await(ctx, 1), "has left"), c.app.Leave(ctx), c.join(ctx, abc))
		})
		settle(w, "a b c", a, b, c)
		expect(w, a.events, "[-c +c]")
		expect(w, time.Since(began) < time.Second, "true")
	})
}

func TestShutdownLeaves(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		for _, p := range []*process{c, b, a} {
			w.Client("operator-"+p.Name(), func(ctx context.Context, _ *rpc.Node) error {
				return within(ctx, time.Second, p.rpc.Shutdown)
			})
			w.Wait()
			w.Sleep(100 * time.Millisecond)
		}
		expect(w, a.events[:2], "[-c -b]")
	})
}

func TestALostConnectionIsNoEventAndAPartitionIs(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		w.Break(a.Node, c.Node)
		w.Sleep(time.Minute)
		expect(w, a.events, "[]")

		w.Partition(c.Node)
		settle(w, "a b", a, b)
		settle(w, "c", c)
		a.do(func(ctx context.Context) error {
			return mentions(within(ctx, time.Second, func(ctx context.Context) error { return a.app.Await(ctx, 3) }), "missing: c (")
		})
		w.Heal()
		settle(w, "a b c", a, b, c)
		expect(w, a.events, "[-c +c]")
	})
}

func TestMembersFollowTheList(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		list := []string{"a", "b"}
		source := sourceFunc(func() []string { return list })
		a, b, c := boot(w, "a", source), boot(w, "b", source), boot(w, "c", source)
		w.Sleep(time.Second)
		expect(w, []string{a.sees(), c.sees()}, "[a b ]")
		list = []string{"a", "b", "c"}
		settle(w, "a b c", a, b, c)

		a.events = nil
		list = []string{"a", "a:7000", "b", "b:7000", "b", "c"}
		w.Sleep(time.Second)
		expect(w, a.events, "[]")
		list = []string{"b", "c"}
		settle(w, "b c", a, b, c)
	}, sim.Seeds(10))
}

func TestApplicationsAreApart(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		for _, p := range []*process{a, b} {
			p.Go(func(ctx context.Context, node *rpc.Node) error {
				other, err := cluster.Join(ctx, node, "other", abc)
				if err != nil {
					return err
				}
				err = within(ctx, time.Minute, func(ctx context.Context) error { return other.Await(ctx, 3) })
				return mentions(err, `2 present, and missing: c (NotFound: it has not joined "other")`)
			})
		}
		w.Wait()
		expect(w, c.events, "[]")
	})
}

func TestJoinExplainsItsFailures(t *testing.T) {
	trio(t, abc, func(_ *sim.World, a, _, _ *process) {
		a.do(func(ctx context.Context) error {
			join := func(node *rpc.Node, name string, source cluster.Source) error {
				_, err := cluster.Join(ctx, node, name, source)
				return err
			}
			deaf, err := rpc.NewNode(rpc.NewKey())
			return errors.Join(err,
				mentions(join(deaf, "x", abc), "does not listen"),
				mentions(join(a.rpc, "test", abc), "already"),
				mentions(join(a.rpc, "x", cluster.Fixed()), "no addresses"),
				mentions(join(a.rpc, "x", cluster.DNS("no-port", nil)), "want a name and a port"),
				mentions(join(a.rpc, "x", cluster.Fixed("b")), "to reach this node, which listens at a:7000"),
				join(a.rpc, "x", abc))
		})
	})
}

func TestSendingToOneSomeTheOthersAndAll(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		a.do(func(ctx context.Context) error {
			return errors.Join(
				mail.NewInboxClient(a.app.Peer(b.app.Self())).Post(ctx, "one"),
				mail.NewInboxBroadcast(a.app.Group(a.app.Self(), c.app.Self())).Post(ctx, "some"),
				mail.NewInboxBroadcast(a.app.Others()).Post(ctx, "others"),
				mail.NewInboxBroadcast(a.app.All()).Post(ctx, "all"),
				a.rpc.Flush(ctx))
		})
		w.Sleep(time.Second)
		expect(w, [][]string{a.letters, b.letters, c.letters}, "[[some all] [one others all] [some others all]]")
	})
}

func TestABroadcastKeepsItsMembership(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, _, _ *process) {
		a.do(func(ctx context.Context) error {
			w.SetLink(sim.Link{From: a.Node, Latency: time.Second})
			pending := mail.NewInboxBroadcast(a.app.Others()).Forward(ctx, cluster.Ref[mail.Inbox]{Member: a.app.Self()}, "hi")
			if err := a.app.Leave(ctx); err != nil {
				return err
			}
			expect(w, a.app.Others().Len(), "0")
			replies, err := pending.All(ctx)
			expect(w, len(replies), "2")
			return err
		})
	})
}

func TestAReferenceTravels(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		ref, viaB := cluster.Ref[mail.Inbox]{Member: c.app.Self()}, mail.NewInboxClient(a.app.Peer(b.app.Self()))
		a.do(func(ctx context.Context) error {
			back, err := viaB.Forward(ctx, ref, "first life")
			expect(w, back == ref, "true")
			return err
		})
		expect(w, c.letters, "[first life]")

		c.Restart()
		w.Sleep(30 * time.Second)
		a.do(func(ctx context.Context) error {
			_, err := viaB.Forward(ctx, ref, "second life")
			return mentions(err, "has ended")
		})
		expect(w, c.letters, "[]")
	})
}

func TestOwnersAgreeUnderAnySpelling(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		a := boot(w, "a", abc)
		b := boot(w, "b", cluster.Fixed("a:7000", "b:7000", "c:7000"))
		c := boot(w, "c", cluster.Fixed("a@a", "b", "c@c:7000"))
		w.Sleep(5 * time.Second)
		expect(w, []string{a.sees(), b.sees(), c.sees()}, "[a b c a:7000 b:7000 c:7000 a@a b c@c:7000]")
		shares := map[uint64]int{}
		for i := range 300 {
			key := strconv.Itoa(i)
			owner := a.app.Owner(key).Incarnation
			shares[owner]++
			if b.app.Owner(key).Incarnation != owner || c.app.Owner(key).Incarnation != owner {
				w.Errorf("the members differ on the owner of %s", key)
			}
		}
		expect(w, len(shares), "3")
	}, sim.Seeds(3))
}

func listen(t *testing.T, key *rpc.Key) *rpc.Node {
	t.Helper()
	node, err := rpc.NewNode(key)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { node.Close() })
	if err := node.Listen("127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	return node
}

func TestOverSocketsUnderAnotherSpelling(t *testing.T) {
	key := rpc.NewKey()
	nodes := []*rpc.Node{listen(t, key), listen(t, key)}
	var addrs []string
	for _, node := range nodes {
		_, port, _ := net.SplitHostPort(node.Addr())
		addrs = append(addrs, "localhost:"+port)
	}
	var apps []*cluster.App
	for i, node := range nodes {
		app, err := cluster.Join(t.Context(), node, "test", cluster.Fixed(addrs...))
		if err != nil {
			t.Fatal(err)
		}
		if want := (rpc.Member{Addr: addrs[i], Incarnation: node.Self().Incarnation}); app.Self() != want {
			t.Errorf("Self is %v, want %v", app.Self(), want)
		}
		apps = append(apps, app)
	}
	for _, app := range apps {
		if err := app.Await(t.Context(), 2); err != nil || app.Others().Len() != 1 {
			t.Fatalf("%d others: %v", app.Others().Len(), err)
		}
	}

	left := make(chan rpc.Member, 1)
	stop := apps[0].OnChange(func(e cluster.Event) {
		if e.Left {
			left <- e.Member
		}
	})
	defer stop()
	if err := within(t.Context(), time.Minute, nodes[1].Shutdown); err != nil {
		t.Fatal(err)
	}
	if m := <-left; m != apps[1].Self() {
		t.Errorf("%v left, want %v", m, apps[1].Self())
	}
}

func TestShutdownDoesNotWaitForAJoin(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		a := boot(w, "a", cluster.Fixed("a"))
		settle(w, "a", a)
		a.Go(func(ctx context.Context, node *rpc.Node) error {
			_, err := cluster.Join(ctx, node, "other", cluster.Fixed("nobody"))
			return mentions(err, "cannot join")
		})
		w.Sleep(time.Second)
		w.Client("operator", func(ctx context.Context, _ *rpc.Node) error { return within(ctx, time.Second, a.rpc.Shutdown) })
		w.Wait()
	}, sim.Seeds(3))
}

func TestCloseEndsAShutdownThatWaitsForAHolder(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		a := boot(w, "a", cluster.Fixed("a"))
		settle(w, "a", a)
		a.do(func(ctx context.Context) error { return tryLock(ctx, cluster.NewMutex(a.app, "x", 1), time.Second) })
		w.Client("operator", func(ctx context.Context, _ *rpc.Node) error {
			return mentions(within(ctx, time.Hour, a.rpc.Shutdown), "while waiting for this process to release its locks")
		})
		w.Sleep(time.Second)
		w.Client("impatient", func(context.Context, *rpc.Node) error { return a.rpc.Close() })
		w.Wait()
	}, sim.Seeds(3))
}

func TestApplicationsOfOneNodeDoNotHoldEachOtherUp(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		began := time.Now()
		for i := range 15 {
			for _, p := range []*process{a, b, c} {
				p.Go(func(ctx context.Context, node *rpc.Node) error {
					app, err := cluster.Join(ctx, node, strconv.Itoa(i), abc)
					if err != nil {
						return err
					}
					return app.Await(ctx, 3)
				})
			}
		}
		w.Wait()
		expect(w, time.Since(began) < time.Second, "true")
		w.Sleep(time.Second)
		expect(w, (*engine.Node)(a.rpc).Usage().Connections, "4")
	})
}
