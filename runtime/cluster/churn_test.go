package cluster_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/internal/mail"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestLongHoldsKeepTheOrderOfRequests(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		var order []string
		for _, p := range []*process{a, b, c} {
			p.Go(func(ctx context.Context, _ *rpc.Node) error {
				m := p.mutex("x")
				for range 2 {
					if _, err := m.Lock(ctx); err != nil {
						return err
					}
					order = append(order, p.Name())
					err := loop.Sleep(ctx, 40*time.Second)
					if m.Unlock(); err != nil {
						return err
					}
				}
				return nil
			})
			w.Sleep(7 * time.Second)
		}
		w.Wait()
		expect(w, order, "[a b c a b c]")
	})
}

func TestWaitsForManyLocksHoldUpNothingElse(t *testing.T) {
	const names = 200
	sim.Run(t, func(w *sim.World) {
		ab := cluster.Fixed("a", "b")
		a, b := boot(w, "a", ab), boot(w, "b", ab)
		settle(w, "a b", a, b)
		a.events, b.events = nil, nil
		var held []*cluster.Mutex
		requestAll := func(p *process) {
			p.do(func(context.Context) error {
				for i := range names {
					m := cluster.NewMutex(p.app, strconv.Itoa(i), 2)
					m.Request(context.Background(), func(_ cluster.Token, err error) {
						if err == nil {
							held = append(held, m)
						}
					})
				}
				return nil
			})
			w.Sleep(5 * time.Second)
		}
		requestAll(a)
		requestAll(b)
		expect(w, len(held), strconv.Itoa(names))
		b.do(func(ctx context.Context) error {
			_, err := mail.NewInboxClient(b.app.Peer(a.app.Self())).Forward(ctx, cluster.Ref[mail.Inbox]{Member: b.app.Self()}, "hi")
			return errors.Join(err, tryLock(ctx, cluster.NewMutex(b.app, "free", 2), time.Second))
		})
		w.Sleep(time.Minute)
		a.do(func(context.Context) error {
			for _, m := range held[:names] {
				m.Unlock()
			}
			return nil
		})
		w.Sleep(5 * time.Second)
		expect(w, len(held), strconv.Itoa(2*names))
		expect(w, slices.Concat(a.events, b.events), "[]")
	}, sim.Seeds(1))
}

func TestAMemberLeavesUnderTheAddressThatItJoinedWith(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		list := []string{"a", "b"}
		source := sourceFunc(func() []string { return list })
		a, b := boot(w, "a", source), boot(w, "b", source)
		settle(w, "a b", a, b)
		a.events = nil
		for _, list = range [][]string{{"a", "b", "b:7000"}, {"a", "b:7000"}, {"a"}} {
			w.Sleep(time.Second)
		}
		expect(w, a.events, "[-b +b:7000 -b:7000]")
	}, sim.Seeds(3))
}

// No other member has a call open that Shutdown would wait for.
func TestShutdownWaitsForAHolderThatIsAlone(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		a := boot(w, "a", cluster.Fixed("a"))
		settle(w, "a", a)
		m, closed := cluster.NewMutex(a.app, "x", 1), false
		a.do(func(ctx context.Context) error { return tryLock(ctx, m, time.Second) })
		w.Client("operator", func(ctx context.Context, _ *rpc.Node) error {
			defer func() { closed = true }()
			return within(ctx, time.Hour, a.rpc.Shutdown)
		})
		w.Sleep(10 * time.Second)
		expect(w, closed, "false")
		m.Unlock()
		w.Wait()
	}, sim.Seeds(3))
}

func TestAReplacedMemberIsNotMissing(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		list := []string{"a", "b", "c"}
		source := sourceFunc(func() []string { return list })
		a, b, c := boot(w, "a", source), boot(w, "b", source), boot(w, "c", source)
		settle(w, "a b c", a, b, c)
		list = []string{"a", "b", "d"}
		boot(w, "d", source)
		settle(w, "a b d", a)
		list = []string{"a", "d"}
		settle(w, "a d", a)
		a.do(func(ctx context.Context) error {
			return mentions(tryLock(ctx, a.mutex("x"), time.Second), "missing: b (no longer on the list)")
		})
	}, sim.Seeds(3))
}

func TestReportsGoToTheNodesLog(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var log strings.Builder
		boot(w, "a", failingSource{}, rpc.Logger(slog.New(slog.NewTextHandler(&log, nil))))
		w.Sleep(time.Second)
		expect(w, strings.Count(log.String(), "the registry is down"), "1")
	}, sim.Seeds(1))
}

type failingSource struct{}

func (failingSource) Watch(_ context.Context, update func([]string, error)) error {
	update([]string{"a"}, nil)
	return errors.New("the registry is down")
}

// pairEvents fails the test unless each member's joins and leaves alternate.
func pairEvents(w *sim.World, app *cluster.App) (present map[rpc.Member]bool) {
	present = map[rpc.Member]bool{}
	app.OnChange(func(e cluster.Event) {
		if present[e.Member] != e.Left {
			w.Errorf("%+v came with %v present", e, present)
		}
		if present[e.Member] = true; e.Left {
			delete(present, e.Member)
		}
	})
	return present
}

// stay joins, asks for the lock a few times with little patience, and leaves in the midst of it.
func stay(ctx context.Context, w *sim.World, node *rpc.Node, enter func(cluster.Token) (exit func())) {
	app, err := cluster.Join(ctx, node, "test", sourceFunc(func() []string {
		return []string{"a", "b", "c", []string{"a", "b", "c"}[w.Rand().IntN(3)] + ":7000"}
	}))
	if err != nil {
		return
	}
	upTo := func(d time.Duration) time.Duration { return time.Duration(w.Rand().Int64N(int64(d))) }
	present, m, open := pairEvents(w, app), cluster.NewMutex(app, "x", 3), 0
	for range 1 + w.Rand().IntN(20) {
		brief, cancel := context.WithTimeout(ctx, upTo(time.Millisecond<<w.Rand().IntN(12)))
		open++
		m.Request(brief, func(token cluster.Token, err error) {
			cancel()
			if open--; err == nil {
				exit := enter(token)
				_ = loop.Sleep(ctx, upTo(100*time.Millisecond))
				exit()
				m.Unlock()
			}
		})
		_ = loop.Sleep(ctx, upTo(200*time.Millisecond))
	}
	if app.Leave(ctx) == nil && loop.Sleep(ctx, time.Millisecond) == nil && len(present)+open > 0 {
		w.Errorf("after leaving, %v are present and %d requests are open", present, open)
	}
}

func TestComingAndGoingAmongFaults(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var s section
		entered := map[string]bool{}
		for _, name := range []string{"a", "b", "c"} {
			var life int
			w.Node(name, func(n *sim.Node) {
				life++
				thisLife := life
				n.RPC().Go(func(ctx context.Context) {
					for ctx.Err() == nil {
						stay(ctx, w, n.RPC(), func(token cluster.Token) func() {
							s.enter(w, token, func() bool { return n.Up() && life == thisLife })
							entered[name] = true
							return func() { s.holderLives = nil }
						})
					}
				})
			})
		}
		w.Chaos(sim.AllFaults)
		w.Sleep(15 * time.Second)
		w.Calm()
		clear(entered)
		if !w.Until(2*time.Minute, func() bool { return len(entered) == 3 }) {
			w.Errorf("after the faults, only these got in: %v", entered)
		}
	}, sim.Seeds(5))
}
