package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/examples/local"
	"github.com/rpcgen/rpcgen/examples/local/localtest"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func TestMain(m *testing.M) { localtest.Main(m, main) }

func sieve(below int) (primes int) {
	composite := make([]bool, below)
	for n := 2; n < below; n++ {
		if !composite[n] {
			primes++
			for multiple := 2 * n; multiple < below; multiple += n {
				composite[multiple] = true
			}
		}
	}
	return primes
}

func checkRun(t *testing.T, args ...string) {
	job := func(title string, joined, killed int) string {
		return fmt.Sprintf(`%s
  \[#+ +\] 30/120 tasks
  worker %d joined
  \[#+ +\] 60/120 tasks
  worker %d was killed
  \[#+ +\] 90/120 tasks
  \[#+\] 120/120 tasks
(  worker \d did \d+ tasks\n)+  there are %d primes below %d, counted in [\d.]+ s
`, title, joined, killed, sieve(*limit), *limit)
	}
	want := regexp.MustCompile("^" + job("round-robin", 3, 1) + job("to whichever worker is free", 4, 2) + "$")
	if got := localtest.Output(t, args...); !want.MatchString(got) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTheTotalSurvivesJoinsAndKills(t *testing.T) { checkRun(t) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWorkersRunUnderDaemons(t *testing.T) {
	root, keyPath := rpc.NewKey(), filepath.Join(t.TempDir(), "ada.key")
	if err := must(root.Issue("ada")).Save(keyPath); err != nil {
		t.Fatal(err)
	}
	var addrs []string
	for range 2 {
		node := must(rpc.NewNode(must(root.Issue("rpcd"))))
		defer node.Close()
		must(spawn.Serve(node, spawn.Policy{
			Allow: []string{"ada"}, Programs: map[string]string{"workers": must(os.Executable())},
			Host: "127.0.0.1", Log: slog.New(slog.DiscardHandler),
		}))
		if err := node.Listen(local.AnyPort); err != nil {
			t.Fatal(err)
		}
		addrs = append(addrs, node.Addr())
	}
	checkRun(t, "-on", strings.Join(addrs, ","), "-key", keyPath)
}

// A stuckWorker takes tasks and never answers, like one whose machine has lost power.
type stuckWorker struct {
	*worker
	taken int
}

func (w *stuckWorker) Count(ctx context.Context, _ Span) (Tally, error) {
	w.taken++
	return Tally{}, loop.Sleep(ctx, 24*time.Hour)
}

// Real processes cannot be killed at a chosen point, so this is where a worker surely dies holding a task.
func TestANewcomerTakesOverLostTasks(t *testing.T) {
	for name, choose := range map[string]func(*master) strategy{
		"round-robin": func(m *master) strategy { return m.roundRobin },
		"free":        func(m *master) strategy { return m.toTheFree },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := rpctest.NewNetwork(t)
				boss, doomed, newcomer := network.Node(""), network.Node(""), network.Node("")
				join := func(node *rpc.Node) *cluster.App {
					return must(cluster.Join(t.Context(), node, "primes", cluster.Fixed(boss.Addr(), doomed.Addr(), newcomer.Addr())))
				}
				m, stuck := &master{app: join(boss)}, &stuckWorker{worker: newWorker(doomed, "doomed")}
				RegisterMaster(boss, m, rpc.OnLoop)
				RegisterWorker(doomed, stuck, rpc.OnLoop)
				join(doomed)
				if err := m.app.Await(t.Context(), 2); err != nil {
					t.Fatal(err)
				}
				start := choose(m)

				tasks := []Span{{0, 10}, {10, 100}, {100, 1000}}
				results := make(chan result, len(tasks))
				boss.Go(func(ctx context.Context) { start(ctx, tasks, results) })
				synctest.Wait()
				if stuck.taken == 0 {
					t.Fatal("the first worker was given no task")
				}
				RegisterWorker(newcomer, newWorker(newcomer, "newcomer"), rpc.OnLoop)
				join(newcomer)

				primes := 0
				for range cap(results) {
					r := <-results
					if r.err != nil || r.Worker != "newcomer" {
						t.Errorf("got %+v", r)
					}
					primes += r.Primes
				}
				if primes != 168 {
					t.Errorf("counted %d primes below 1000, want 168", primes)
				}
			})
		})
	}
}

func TestProgressRedrawsOnATerminal(t *testing.T) {
	var out strings.Builder
	line := progress{out: &out, terminal: true, total: 3}
	line.show(1)
	line.show(2)
	line.say("news")
	want := regexp.MustCompile(`^\r  \[#{10} {20}\] 1/3 tasks\r  \[#{20} {10}\] 2/3 tasks\r {44,}\r  news\n$`)
	if !want.MatchString(out.String()) {
		t.Errorf("got %q", out.String())
	}
}
