package rpc_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/memnet"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// group serves each handler at "m:1", "m:2" and so on. A nil handler is a member that is down.
func (w *world) group(handlers ...handler) *rpc.Group {
	addrs := make([]string, len(handlers))
	for i, h := range handlers {
		if addrs[i] = "m:" + strconv.Itoa(i+1); h != nil {
			w.serverAt(addrs[i], rpc.OnLoop, testsvc.Funcs{Call: h})
		}
	}
	return w.node().Group(addrs...)
}

// after answers with text once d has passed, and notes how the wait ended.
func after(d time.Duration, text string, events *record) handler {
	return func(ctx context.Context, _ []byte) ([]byte, error) {
		err := loop.Sleep(ctx, d)
		if events != nil {
			events.add(text + " " + rpc.CodeOf(err).String())
		}
		return []byte(text), err
	}
}

func failing(err error) handler {
	return func(ctx context.Context, _ []byte) ([]byte, error) {
		return nil, errors.Join(err, loop.Sleep(ctx, time.Second))
	}
}

func values(replies []rpc.Reply[[]byte]) (joined string) {
	for _, r := range replies {
		joined += string(r.Value)
	}
	return joined
}

func TestRepliesCanBeReadInEveryWayAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		group := w.group(after(3*time.Second, "c", nil), after(time.Second, "a", nil), nil, after(2*time.Second, "b", nil))
		replies := testsvc.NewProbeBroadcast(group).Echo(w.ctx, nil)
		group.Set()
		first, err := replies.First(w.ctx)
		w.ok(err)
		var each record
		replies.Each(func(r rpc.Reply[[]byte]) { each.add(r.From.Addr) })
		two, err := replies.Quorum(w.ctx, 2)
		w.ok(err)
		judged, err := replies.QuorumFunc(w.ctx, 1, func(r rpc.Reply[[]byte]) bool { return string(r.Value) == "c" })
		w.ok(err)
		all, err := replies.All(w.ctx)
		w.fails(err, rpc.Unavailable, mayHaveRun, "3 of 4", "m:3")
		got := []string{string(first.Value), values(two), values(judged), values(all), values(slices.Collect(replies.Seq(w.ctx)))}
		if want := []string{"a", "ab", "c", "abc", "abc"}; !slices.Equal(got, want) || len(all) != 4 {
			w.Errorf("got %q, want %q", got, want)
		}
		w.saw(&each, "m:3", "m:2", "m:4", "m:1")
	})
}

func TestQuorumFailsAsSoonAsItIsOutOfReach(t *testing.T) {
	inWorld(t, func(w *world) {
		group := w.group(nil, failing(testsvc.ErrMissing), after(time.Hour, "slow", nil), after(0, "quick", nil))
		began := time.Now()
		replies := testsvc.NewProbeBroadcast(group).Echo(w.ctx, nil)
		got, err := replies.Quorum(w.ctx, 3)
		w.fails(err, rpc.Unavailable, mayHaveRun, "m:1", "m:2: missing")
		if len(got) != 3 || values(got) != "quick" || !errors.Is(err, testsvc.ErrMissing) || time.Since(began) != time.Second {
			w.Errorf("after %v: %v", time.Since(began), got)
		}
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		_, err = replies.Quorum(ctx, 2)
		w.fails(err, rpc.DeadlineExceeded, mayHaveRun)
		if seen := slices.Collect(replies.Seq(ctx)); len(seen) != 4 || !errors.Is(seen[3].Err, context.DeadlineExceeded) {
			w.Errorf("Seq gave %v", seen)
		}
		_, err = testsvc.NewProbeBroadcast(w.node().Group("x:1", "y:1")).Echo(w.ctx, nil).First(w.ctx)
		w.fails(err, rpc.Unavailable, notExecuted)
		_, err = testsvc.NewProbeBroadcast(w.node().Group()).Echo(w.ctx, nil).First(w.ctx)
		w.fails(err, rpc.Unavailable, notExecuted, "0 members")
	})
}

func TestANodeUnderTwoAddressesVotesOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		self := w.serverAt("a:1", rpc.OnLoop, testsvc.Funcs{})
		w.ok(self.Listen("b:1"))
		group := self.Group("a:1", "b:1", "a:1")
		w.onLoop(self, func(ctx context.Context) {
			got, err := testsvc.NewProbeBroadcast(group).Echo(ctx, nil).Quorum(ctx, 2)
			if err == nil || len(got) != 2 || got[0].From.Incarnation != self.Self().Incarnation {
				w.Errorf("got %v, %v", got, err)
			}
		})
	})
}

func TestStragglersOutliveACancelAfterQuorum(t *testing.T) {
	for name, c := range map[string]struct {
		deadline time.Duration
		cancel   bool
		want     []string
	}{
		"no deadline": {want: []string{"quick OK", "slow OK", "slowest Canceled"}},
		"deadline":    {deadline: 10 * time.Minute, want: []string{"quick OK", "slow OK", "slowest OK"}},
		"Cancel":      {cancel: true, want: []string{"quick OK", "slow Canceled", "slowest Canceled"}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var events record
				group := w.group(after(time.Second, "quick", &events), after(20*time.Second, "slow", &events), after(time.Minute, "slowest", &events))
				ctx, cancel := context.WithCancel(w.ctx)
				if c.deadline > 0 {
					var stop func()
					ctx, stop = context.WithTimeout(ctx, c.deadline)
					defer stop()
				}
				replies := testsvc.NewProbeBroadcast(group).Echo(ctx, nil)
				_, err := replies.First(ctx)
				w.ok(err)
				if cancel(); c.cancel {
					replies.Cancel()
				}
				_, _ = replies.All(w.ctx)
				synctest.Wait()
				if got := slices.Sorted(slices.Values(events.all())); !slices.Equal(got, c.want) {
					w.Errorf("saw %q, want %q", got, c.want)
				}
			})
		})
	}
}

func TestOneWayBroadcast(t *testing.T) {
	inWorld(t, func(w *world) {
		var got record
		group := w.group(got.handler, nil, got.handler)
		w.ok(testsvc.NewProbeBroadcast(group).Note(w.ctx, []byte(padded("x", 1<<20))))
		w.fails(group.Flush(w.ctx), rpc.Unavailable, mayHaveRun, "1 one-way calls were not executed", "m:2")
		w.saw(&got, "x", "x")
	})
}

func TestLoadGroup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte("m:1\n# spare\nM:1\nm:2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	inWorld(t, func(w *world) {
		node := w.node()
		group, err := node.LoadGroup(path)
		w.ok(err)
		group.Remove(node.Peer("m:1"))
		if peers := group.Peers(); len(peers) != 1 || peers[0] != node.Peer("m:2") {
			w.Errorf("the members are %v", peers)
		}
	})
}

func TestAGroupBalancesOverItsHealthyMembers(t *testing.T) {
	inWorld(t, func(w *world) {
		group := w.group(after(0, "a", nil), nil, after(0, "b", nil), after(0, "c", nil))
		shares := func() map[string]int {
			counts := map[string]int{}
			for range 120 {
				got, err := testsvc.NewProbeClient(group).Echo(w.ctx, nil)
				w.ok(err)
				counts[string(got)]++
			}
			return counts
		}
		shares()
		if got := shares(); got["a"] != 40 || got["b"] != 40 || got["c"] != 40 {
			w.Errorf("the shares are %v", got)
		}
		w.serverAt("m:2", rpc.OnLoop, testsvc.Funcs{Call: after(0, "back", nil)})
		time.Sleep(5 * time.Second)
		shares()
		synctest.Wait()
		if got := shares(); got["back"] != 30 {
			w.Errorf("the shares are %v", got)
		}
		w.fails(w.echo(w.node().Group(), ""), rpc.Unavailable, notExecuted, "no members")
		w.fails(w.echo(w.node().Group("x:1", "y:1"), ""), rpc.Unavailable, notExecuted, "cannot connect")
	})
}

func TestAGroupRetriesOnlyIdempotentCalls(t *testing.T) {
	inWorld(t, func(w *world) {
		var events record
		group := w.group(after(time.Hour, "lost", &events), after(0, "found", &events))
		breakFirst := func() {
			synctest.Wait()
			w.network.Each(func(l memnet.Link) {
				if l.To() == "m:1" {
					l.Break()
				}
			})
		}
		read := testsvc.NewProbeFuture(group).Read(w.ctx, nil)
		breakFirst()
		if got, err := read.Await(w.ctx); string(got) != "found" {
			w.Fatalf("got %q, %v", got, err)
		}
		synctest.Wait()
		events = record{}
		echo := w.start(w.ctx, w.node().Group("m:1", "m:2"), "")
		breakFirst()
		w.fails(w.outcome(echo), rpc.Unavailable, mayHaveRun)
		w.saw(&events, "lost Canceled")
	})
}

func TestRetriesHaveABudgetAndNeverClaimNotExecuted(t *testing.T) {
	inWorld(t, func(w *world) {
		runs := 0
		busy := func(context.Context, []byte) ([]byte, error) { runs++; return nil, rpc.Errorf(rpc.Unavailable, "busy") }
		client := testsvc.NewProbeClient(w.group(busy, busy, nil))
		const calls = 4000
		for range calls {
			_, err := client.Read(w.ctx, nil)
			w.fails(err, rpc.Unavailable, mayHaveRun, "busy")
		}
		if retries := runs - calls; retries < 500 || retries > 2000+calls/10 {
			w.Errorf("%d calls made %d retries", calls, retries)
		}
	})
}

func TestHedging(t *testing.T) {
	inWorld(t, func(w *world) {
		var events record
		client := testsvc.NewProbeClient(rpc.With(w.group(after(time.Hour, "slow", &events), after(time.Second, "quick", &events)), rpc.Hedge(time.Second)))
		began := time.Now()
		if got, err := client.Read(w.ctx, nil); string(got) != "quick" || time.Since(began) != 2*time.Second {
			w.Fatalf("got %q, %v after %v", got, err, time.Since(began))
		}
		w.saw(&events, "quick OK", "slow Canceled")
		client = testsvc.NewProbeClient(rpc.With(w.node().Group("m:1", "m:2"), rpc.Hedge(time.Second)))
		if got, err := client.Echo(w.ctx, nil); string(got) != "slow" {
			w.Fatalf("a call that is not idempotent gave %q, %v", got, err)
		}
	})
}

func TestACallDoesNotWaitForAMemberThatIsSlowToConnect(t *testing.T) {
	inWorld(t, func(w *world) {
		silent, err := w.network.Transport().Listen("m:1") // never greets
		w.ok(err)
		defer silent.Close()
		group := w.group(nil, after(0, "", nil))
		began := time.Now()
		for range 10 {
			w.ok(w.echo(group, ""))
		}
		if time.Since(began) > 300*time.Millisecond {
			w.Errorf("ten calls took %v", time.Since(began))
		}
		w.fails(w.echo(group.Peers()[0], ""), rpc.Unavailable, notExecuted, "no greeting")
	})
}

type slowDialer struct{ transport.Transport }

func (s slowDialer) Dial(ctx context.Context, addr string) (transport.Conn, error) {
	if err := loop.Sleep(ctx, time.Second); err != nil {
		return nil, err
	}
	return s.Transport.Dial(ctx, addr)
}

func TestDeadMembersAreWaitedForTogether(t *testing.T) {
	inWorld(t, func(w *world) {
		var addrs []string
		for i := range 50 {
			addrs = append(addrs, "dead:"+strconv.Itoa(i))
		}
		slow := opaque.New[rpc.NodeOption](func(s *setup.Settings) error { s.Transport = slowDialer{s.Transport}; return nil })
		group := w.node(*slow).Group(addrs...)
		for range 10 {
			began := time.Now()
			if w.fails(w.echo(group, ""), rpc.Unavailable, notExecuted); time.Since(began) > 7*time.Second {
				w.Fatalf("a call took %v to fail", time.Since(began))
			}
		}
		live := w.server(rpc.OnLoop, nil).Addr()
		w.ok(w.echo(w.node(*slow).Group(live, "dead:1"), ""))
		w.ok(w.echo(w.node(*slow).Group(append(addrs, live)...), ""))
	})
}

func TestABroadcastKeepsAnInterceptorsDeadline(t *testing.T) {
	inWorld(t, func(w *world) {
		group := w.node(rpc.InterceptOutgoing(withTimeout)).Group(w.server(rpc.Parallel, w.gated).Addr())
		_, err := testsvc.NewProbeBroadcast(group).Echo(w.ctx, nil).All(w.ctx)
		w.fails(err, rpc.DeadlineExceeded, mayHaveRun)
	})
}
