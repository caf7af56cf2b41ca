package sim_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// ticking takes so many steps, a millisecond apart.
func ticking(steps int) func(context.Context, *rpc.Node) error {
	return func(ctx context.Context, _ *rpc.Node) (err error) {
		for i := 0; i < steps && err == nil; i++ {
			err = loop.Sleep(ctx, time.Millisecond)
		}
		return err
	}
}

// fragile adds a node that must not crash between enter and its next step, which come once among many.
func fragile(w *sim.World, enter func(ctx context.Context, n *sim.Node)) (n *sim.Node, exposed *bool) {
	exposed = new(bool)
	n = w.Node("fragile", func(n *sim.Node) {
		if *exposed {
			w.Errorf("it crashed while it was exposed")
		}
		n.Disk()
		n.RPC().Go(func(ctx context.Context) {
			_ = loop.Sleep(ctx, 100*time.Millisecond)
			enter(ctx, n)
			*exposed = true
			_ = loop.Sleep(ctx, time.Microsecond)
			*exposed = false
		})
	})
	for i := range 4 {
		w.Node(fmt.Sprint("bystander", i), nil)
	}
	w.Client("ticker", ticking(200))
	return n, exposed
}

func wantOneFault(t *testing.T, report sim.Report, text string) {
	t.Helper()
	if faults := report.Failure.Faults; len(faults) != 1 || !strings.Contains(faults[0], text) {
		t.Errorf("the faults are %q, and not one %q", faults, text)
	}
}

func TestFaultsAreAimedAtASync(t *testing.T) {
	report := sim.Run(t, func(w *sim.World) {
		fragile(w, func(_ context.Context, n *sim.Node) { _ = disk.WriteFile(n.Disk(), "file", nil) })
		w.Chaos(sim.Crashes)
	}, sim.MustFail())
	wantOneFault(t, report, "(after fragile syncs)")
}

func TestFaultsAreAimedAtAFirstMessage(t *testing.T) {
	report := sim.Run(t, func(w *sim.World) {
		serve(w, "server", rpc.OnLoop, nil)
		fragile(w, func(ctx context.Context, n *sim.Node) {
			for range 10 {
				_ = echo(ctx, n.RPC(), "server")
			}
			n.RPC().Go(func(ctx context.Context) { _, _ = testsvc.NewProbeClient(n.RPC().Peer("server")).Read(ctx, nil) })
		})
		w.Chaos(sim.Crashes)
	}, sim.MustFail())
	wantOneFault(t, report, "(after fragile starts to call Probe.")
}

func TestAnAnswerIsHeldUntilTheCallIsTriedAgain(t *testing.T) {
	report := sim.Run(t, func(w *sim.World) {
		serve(w, "server", rpc.OnLoop, nil)
		w.Node("caller", func(n *sim.Node) {
			answered := false
			n.Go(func(ctx context.Context, _ *rpc.Node) error {
				_ = loop.Sleep(ctx, time.Second)
				n.RPC().Go(func(ctx context.Context) { answered = echo(ctx, n.RPC(), "server") == nil })
				_ = loop.Sleep(ctx, 3*time.Second)
				late, retried := !answered, time.Now()
				if err := echo(ctx, n.RPC(), "server"); late && answered && err == nil && time.Since(retried) < 50*time.Millisecond {
					return errors.New("the first answer came just after the second try")
				}
				return nil
			})
		})
		w.Chaos(sim.Partitions)
	}, sim.MustFail())
	wantOneFault(t, report, "cut from the rest to caller, for 2.9") // three seconds, less the time to connect
}

// contender adds a node that leads from when it has heard nothing for a while until it hears a peer.
func contender(w *sim.World, name string, peers ...string) {
	w.Node(name, func(n *sim.Node) {
		heard, leads, successor := time.Now(), false, ""
		testsvc.RegisterProbe(n.RPC(), testsvc.Funcs{Call: func(_ context.Context, from []byte) ([]byte, error) {
			heard, leads, successor = time.Now(), false, string(from)
			return heard.MarshalBinary()
		}}, rpc.OnLoop)
		beat := func(ctx context.Context, peer string) {
			var given time.Time
			answer, err := probe(n.RPC(), peer).Echo(ctx, []byte(name))
			if err == nil && given.UnmarshalBinary(answer) == nil && leads && successor == peer && heard.Sub(given) > 200*time.Millisecond {
				w.Errorf("%s leads again, and has an answer that %s gave before it took over", name, peer)
			}
		}
		n.RPC().Go(func(ctx context.Context) {
			for loop.Sleep(ctx, 50*time.Millisecond) == nil {
				if leads = leads || time.Since(heard) > 200*time.Millisecond && w.Rand().IntN(4) == 0; leads {
					for _, peer := range peers {
						n.RPC().Go(func(ctx context.Context) { beat(ctx, peer) })
					}
				}
			}
		})
	})
}

func TestAnAnswerIsHeldUntilItsCallerHasLostItsRoleAndGotItBack(t *testing.T) {
	report := sim.Run(t, func(w *sim.World) {
		contender(w, "a", "b", "c")
		contender(w, "b", "a", "c")
		contender(w, "c", "a", "b")
		w.Chaos(sim.Delays | sim.Partitions)
		w.Sleep(3 * time.Second)
	}, sim.MustFail(), sim.Seeds(100))
	wantText(t, strings.Join(report.Failure.Faults, "\n"), "hold on the answers of ")
}

func TestFaultsAreAimedAtTrafficOnSockets(t *testing.T) {
	report := sim.Run(t, func(w *sim.World) {
		w.Node("server", func(n *sim.Node) { _, _ = n.Listen("tcp", ":80") })
		fragile(w, func(ctx context.Context, n *sim.Node) {
			_ = loop.Blocking(func() error {
				conn, err := n.DialContext(ctx, "tcp", "server:80")
				if err == nil {
					_, err = conn.Write([]byte("hello"))
				}
				return err
			})
		})
		w.Chaos(sim.Crashes)
	}, sim.MustFail())
	wantOneFault(t, report, "(after fragile ")
}

func TestTheTestAimsByState(t *testing.T) {
	for name, others := range map[string]sim.Faults{"alone": 0, "beside Chaos": sim.NetworkFaults | sim.Pauses} {
		body := func(w *sim.World) {
			n, exposed := fragile(w, func(context.Context, *sim.Node) {})
			w.Chaos(others)
			w.Aim(sim.Crashes, func() *sim.Node {
				if *exposed {
					return n
				}
				return nil
			})
		}
		t.Run(name, func(t *testing.T) {
			wantOneFault(t, sim.Run(t, body, sim.MustFail(), sim.Seeds(20)), "(aimed by the test)")
		})
	}
}

func TestExploreTriesTheTestsAim(t *testing.T) {
	for _, names := range []bool{false, true} {
		crashed := false
		sim.Explore(t, func(w *sim.World) {
			boots := 0
			server := w.Node("server", func(*sim.Node) { boots++; crashed = crashed || boots > 1 })
			w.Client("ticker", ticking(1))
			w.Aim(sim.Crashes, func() *sim.Node { return map[bool]*sim.Node{true: server}[names] })
		})
		if crashed != names {
			t.Errorf("named: %v, crashed: %v", names, crashed)
		}
	}
}

func TestAnAimEndsWithCalmAndSparesClients(t *testing.T) {
	report := sim.Run(t, func(w *sim.World) {
		server, client := w.Node("server", nil), w.Client("client", ticking(50))
		w.Aim(sim.Crashes, func() *sim.Node { return server })
		w.Calm()
		w.Aim(sim.Crashes|sim.Kills, func() *sim.Node { return client })
	}, few)
	if report.Faults > 0 {
		t.Errorf("%d faults struck", report.Faults)
	}
}

func TestFaultsGoOnInALongRunAndLeaveRoomToFinish(t *testing.T) {
	late := 0
	const seeds = 10
	sim.Run(t, func(w *sim.World) {
		began, lastBoot := time.Now(), time.Now()
		w.Node("server", func(*sim.Node) { lastBoot = time.Now() })
		w.Client("client", func(ctx context.Context, _ *rpc.Node) error {
			for time.Since(began) < 4*time.Minute || time.Since(lastBoot) < 20*time.Second {
				if err := loop.Sleep(ctx, 50*time.Millisecond); err != nil {
					return err
				}
			}
			if lastBoot.Sub(began) > 2*time.Minute {
				late++
			}
			return nil
		})
		w.Chaos(sim.Crashes)
	}, sim.Seeds(seeds), sim.Recheck(0), sim.OneProcess())
	if late < seeds/2 {
		t.Errorf("only %d of %d runs had a crash after two minutes", late, seeds)
	}
}

// fourBoots fails at its end if one node has restarted three times, whatever else has happened.
func fourBoots(w *sim.World) {
	boots := 0
	w.Node("a", func(*sim.Node) { boots++ })
	w.Node("b", nil)
	w.Node("c", nil)
	w.Client("checker", func(ctx context.Context, _ *rpc.Node) error {
		for range 1500 {
			_ = loop.Sleep(ctx, 40*time.Millisecond)
		}
		if boots > 3 {
			return errors.New("a has restarted three times")
		}
		return nil
	})
	w.Chaos(sim.Crashes | sim.Pauses)
}

func TestShrinkingLeavesOnlyTheNeededFaultsAndReplays(t *testing.T) {
	first, again := failInChild(t, func() { sim.Run(t, fourBoots) })
	if again == nil {
		return
	}
	faults := regexp.MustCompile(`(?s)Faults:\n(.*?)\n\s*\n`).FindStringSubmatch(first)
	token := regexp.MustCompile(`-sim.replay=\S+`).FindString(first)
	if faults == nil || strings.Count(faults[1], "\n") != 2 || strings.Count(faults[1], "crash of a, for") != 3 || len(token) > 80 {
		t.Fatal(first)
	}
	if second := again(token); second != first {
		t.Errorf("first:\n%s\nreplayed:\n%s", first, second)
	}
	for _, bad := range []string{"1:0", "1:2w", "1:2.", "1:2x3", "1/2"} {
		wantText(t, again("-sim.replay="+bad), "names no run")
	}
}

func TestShrinkingSaysWhenItsBudgetEnds(t *testing.T) {
	if err := flag.Set("sim.shrink", "1"); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = flag.Set("sim.shrink", "0") }()
	f := sim.Run(t, fourBoots, sim.MustFail()).Failure
	wantText(t, f.Detail, fmt.Sprintf("Shrinking ran out of steps with %d faults left", len(f.Faults)))
}
