package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func (p *process) mutex(name string) *cluster.Mutex { return cluster.NewMutex(p.app, name, 3) }

// tryLock takes the lock and keeps it, or fails after d.
func tryLock(ctx context.Context, m *cluster.Mutex, d time.Duration) error {
	return within(ctx, d, func(ctx context.Context) error {
		_, err := m.Lock(ctx)
		return err
	})
}

// A section watches the entries to one lock.
type section struct {
	holderLives func() bool
	token       cluster.Token
}

func (s *section) enter(w *sim.World, token cluster.Token, lives func() bool) {
	if s.holderLives != nil && s.holderLives() {
		w.Errorf("two holders")
	}
	if token <= s.token {
		w.Errorf("token %d follows %d", token, s.token)
	}
	s.holderLives, s.token = lives, token
}

// contend has two waiters for each of two locks on every process. While *unsettled,
// each process's list loses addresses at random, as one from gossip would.
func contend(w *sim.World, unsettled *bool) (entries map[string]int) {
	names := []string{"a", "b", "c"}
	sections, entries := map[string]*section{"x": {}, "y": {}}, map[string]int{}
	for _, name := range names {
		var life int
		w.Node(name, func(n *sim.Node) {
			life++
			thisLife, list := life, names
			lives := func() bool { return n.Up() && life == thisLife }
			source := sourceFunc(func() []string {
				if !*unsettled || w.Rand().IntN(5) == 0 {
					list = names
				} else if w.Rand().IntN(40) == 0 {
					list = slices.DeleteFunc(slices.Clone(names), func(string) bool { return w.Rand().IntN(2) == 0 })
				}
				return list
			})
			n.RPC().Go(func(ctx context.Context) {
				app, err := cluster.Join(ctx, n.RPC(), "test", source)
				for err != nil && ctx.Err() == nil {
					app, err = cluster.Join(ctx, n.RPC(), "test", source)
				}
				for _, lock := range []string{"x", "x", "y", "y"} {
					n.RPC().Go(func(ctx context.Context) {
						m, s := cluster.NewMutex(app, lock, len(names)), sections[lock]
						for loop.Sleep(ctx, time.Duration(w.Rand().IntN(2000))*time.Millisecond) == nil {
							_ = within(ctx, 10*time.Millisecond<<w.Rand().IntN(12), func(brief context.Context) error {
								token, err := m.Lock(brief)
								if err != nil {
									return err
								}
								s.enter(w, token, lives)
								entries[name]++
								// Some holds outlast the detection of a partition.
								err = loop.Sleep(ctx, map[bool]time.Duration{false: 20 * time.Millisecond, true: 15 * time.Second}[*unsettled && w.Rand().IntN(30) == 0])
								s.holderLives = nil
								m.Unlock()
								return err
							})
						}
					})
				}
			})
		})
	}
	return entries
}

func TestOneHolderAmongFaults(t *testing.T) {
	report := sim.Run(t, func(w *sim.World) {
		unsettled := true
		entries := contend(w, &unsettled)
		w.Chaos(sim.AllFaults)
		w.Sleep(30 * time.Second)
		w.Calm()
		unsettled = false
		clear(entries)
		if !w.Until(2*time.Minute, func() bool { return len(entries) == 3 }) {
			w.Errorf("after the faults, only these got in: %v", entries)
		}
	}, sim.Seeds(20))
	if report.Faults == 0 {
		t.Error("there were no faults")
	}
}

func TestAnEntryTakesTwoMessagesForEachOtherMember(t *testing.T) {
	const n, rounds = 5, 10
	sim.Run(t, func(w *sim.World) {
		messages := 0
		count := rpc.InterceptOutgoing(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
			messages++
			return ctx, func(error) { messages++ }, nil
		})
		names := []string{"a", "b", "c", "d", "e"}
		var all []*process
		for _, name := range names {
			all = append(all, boot(w, name, cluster.Fixed(names...), count))
		}
		settle(w, "a b c d e", all...)
		enter := func(times int) {
			for _, p := range all {
				p.Go(func(ctx context.Context, _ *rpc.Node) error {
					m := cluster.NewMutex(p.app, "x", n)
					for range times {
						if _, err := m.Lock(ctx); err != nil {
							return err
						}
						m.Unlock()
					}
					return nil
				})
			}
			w.Wait()
		}
		messages = 0
		enter(1) // with the one reading of the clocks
		expect(w, messages, fmt.Sprint(n*4*(n-1)))
		messages = 0
		enter(rounds)
		expect(w, messages, fmt.Sprint(n*rounds*2*(n-1)))
	}, sim.Seeds(10))
}

func TestWaitersTakeTurns(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, _ *process) {
		var order []string
		request := func(ctx context.Context, p *process, name string) {
			m := p.mutex("x")
			m.Request(ctx, func(_ cluster.Token, err error) {
				if order = append(order, name+":"+rpc.CodeOf(err).String()); err == nil {
					m.Unlock()
				}
			})
		}
		held := a.mutex("x")
		a.do(func(ctx context.Context) error { return tryLock(ctx, held, time.Second) })
		doomed, cancel := context.WithCancel(context.Background())
		a.do(func(ctx context.Context) error {
			request(ctx, a, "a1")
			request(doomed, a, "a2")
			request(ctx, a, "a3")
			return mentions(tryLock(ctx, held, time.Second), "this process holds it")
		})
		b.do(func(ctx context.Context) error {
			err := mentions(tryLock(ctx, b.mutex("x"), time.Second), "no consent from a")
			request(ctx, b, "b")
			return errors.Join(err, tryLock(ctx, b.mutex("another"), time.Second))
		})
		cancel()
		w.Sleep(time.Second)
		a.do(func(context.Context) error { held.Unlock(); return nil })
		w.Sleep(time.Second)
		expect(w, order, "[a2:Canceled b:OK a1:OK a3:OK]")
	})
}

func TestAnUnreachableMemberIsNamed(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		list := []string{"a", "b", "c"}
		source := sourceFunc(func() []string { return list })
		a, b, c := boot(w, "a", source), boot(w, "b", source), boot(w, "c", source)
		settle(w, "a b c", a, b, c)
		fails := func(after time.Duration, text string) {
			a.do(func(ctx context.Context) error {
				err := tryLock(ctx, a.mutex("x"), after)
				expect(w, errors.Is(err, context.DeadlineExceeded), "true")
				return mentions(err, text)
			})
		}
		w.Partition(c.Node)
		fails(time.Second, "no consent from c")
		fails(time.Minute, "missing: c (")
		list = []string{"a", "b"}
		fails(time.Minute, "missing: c (no longer on the list)")

		list = []string{"a", "b", "c"}
		w.Heal()
		a.do(func(ctx context.Context) error { return tryLock(ctx, a.mutex("x"), time.Minute) })
	}, sim.Seeds(5))
}

func TestAWrongCountLetsNobodyIn(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		a, b, c := boot(w, "a", cluster.Fixed("a", "b")), boot(w, "b", abc), boot(w, "c", abc)
		settle(w, "a b c", b, c)
		try := func(p *process, n int, text string) {
			p.do(func(ctx context.Context) error {
				return mentions(tryLock(ctx, cluster.NewMutex(p.app, "x", n), 10*time.Second), text)
			})
		}
		try(a, 2, "b: Aborted: it sees other members")
		try(c, 3, "a: Aborted: it sees other members")
		try(b, 2, "has 3 members")
		try(b, 4, "the list has only 3")
		try(b, 0, "want 1 to 1024")
	}, sim.Seeds(5))
}

func TestTokensRiseOverRestarts(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		var s section
		enter := func(p *process) {
			p.do(func(ctx context.Context) error {
				token, err := p.mutex("x").Lock(ctx)
				s.enter(w, token, nil)
				return err
			})
		}
		restart := func(processes ...*process) {
			for _, p := range processes {
				p.Restart()
			}
			w.Sleep(20 * time.Second)
			settle(w, "a b c", a, b, c)
		}
		// Each holder crashes with the lock.
		enter(a)
		restart(a, b, c)
		cluster.Skew(b.app, time.Hour)
		enter(b)
		restart(b)
		enter(b)
		restart(a, b)
		restart(c)
		enter(c)
		restart(c)

		// The time that a newcomer is greeted with can be out of date by its first request.
		cluster.Skew(a.app, 2*time.Hour)
		enter(b)
		expect(w, s.token > cluster.Token(time.Now().Add(time.Hour).UnixMicro())<<10, "true")
	})
}

// A process that restarts has forgotten the consent that it gave.
func TestConsentDoesNotOutliveItsGiver(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, c *process) {
		var s section
		enter := func(p *process, hold time.Duration) {
			p.Go(func(ctx context.Context, _ *rpc.Node) error {
				m := p.mutex("x")
				token, err := m.Lock(ctx)
				if err != nil {
					return err
				}
				defer m.Unlock()
				s.enter(w, token, p.Up)
				defer func() { s.holderLives = nil }()
				return loop.Sleep(ctx, hold)
			})
			w.Sleep(time.Second)
		}
		enter(a, time.Minute)
		enter(b, time.Minute) // has c's consent, and waits for a's
		c.Restart()
		w.Sleep(20 * time.Second)
		settle(w, "a b c", a, b, c)
		enter(c, time.Minute)
		w.Wait()
	})
}

func TestLeavingWaitsForTheHolder(t *testing.T) {
	trio(t, abc, func(w *sim.World, a, b, _ *process) {
		m := a.mutex("x")
		a.do(func(ctx context.Context) error {
			var waiter error
			err := tryLock(ctx, m, time.Second)
			m.Request(ctx, func(_ cluster.Token, err error) { waiter = err })
			return errors.Join(err,
				mentions(within(ctx, time.Minute, a.app.Leave), "release its locks"),
				mentions(waiter, "has left"))
		})
		expect(w, b.sees(), "a b c")
		a.do(func(ctx context.Context) error {
			m.Unlock()
			return errors.Join(a.app.Leave(ctx), mentions(tryLock(ctx, m, time.Second), "has left"))
		})
		settle(w, "b c", b)
	})
}

func TestGoroutinesOverSockets(t *testing.T) {
	key := rpc.NewKey()
	nodes := []*rpc.Node{listen(t, key), listen(t, key), listen(t, key)}
	var (
		wg     sync.WaitGroup
		mu     sync.Mutex // free whenever the lock is
		latest cluster.Token
	)
	for _, node := range nodes {
		app, err := cluster.Join(t.Context(), node, "test", cluster.Fixed(nodes[0].Addr(), nodes[1].Addr(), nodes[2].Addr()))
		if err != nil {
			t.Fatal(err)
		}
		m := cluster.NewMutex(app, "x", len(nodes))
		for range 4 {
			wg.Go(func() {
				for range 50 {
					token, err := m.Lock(t.Context())
					if err != nil || !mu.TryLock() {
						t.Errorf("two holders, or %v", err)
						return
					}
					if token <= latest {
						t.Errorf("token %d follows %d", token, latest)
					}
					latest = token
					mu.Unlock()
					m.Unlock()
				}
			})
		}
	}
	wg.Wait()
}

func TestClosingTheNodeEndsTheWaits(t *testing.T) {
	node := listen(t, rpc.NewKey())
	app, err := cluster.Join(t.Context(), node, "test", cluster.Fixed(node.Addr()))
	if err != nil {
		t.Fatal(err)
	}
	m, outcome := cluster.NewMutex(app, "x", 2), make(chan error)
	m.Request(context.Background(), func(_ cluster.Token, err error) { go func() { outcome <- err }() })
	node.Close()
	if <-outcome == nil {
		t.Error("one of two processes got the lock alone")
	}
	if _, err := cluster.NewMutex(app, "x", 1).Lock(context.Background()); err == nil {
		t.Error("a closed node got a lock")
	}
	defer func() {
		if recover() == nil {
			t.Error("Unlock of a free lock did not panic")
		}
	}()
	m.Unlock()
}
