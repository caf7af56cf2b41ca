package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/examples/internal/local/localtest"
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

func TestTheTotalSurvivesJoinsAndKills(t *testing.T) {
	job := func(title string, joined, killed int) string {
		return fmt.Sprintf(`%s
  \[#+ +\] 30/120 tasks
  worker %d joined
  \[#+ +\] 60/120 tasks
  worker %d was killed
  \[#+ +\] 90/120 tasks
  \[#+\] 120/120 tasks
(  worker \d did \d+ tasks\n)+  there are %d primes below %d
`, title, joined, killed, sieve(limit), limit)
	}
	want := regexp.MustCompile("^" + job("round-robin", 3, 1) + job("to whichever worker is free", 4, 2) + "$")
	if got := localtest.Output(t); !want.MatchString(got) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// A stuckWorker takes tasks and never answers, like one whose machine has lost power.
type stuckWorker struct{ taken int }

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
				boss, doomed, stuck := network.Node(""), network.Node(""), new(stuckWorker)
				start := choose(newMaster(boss))
				RegisterWorker(doomed, stuck, rpc.OnLoop)
				if err := NewMasterClient(doomed.Peer(boss.Addr())).Join(t.Context()); err != nil {
					t.Fatal(err)
				}
				NewMasterAsync(doomed.Peer(boss.Addr())).Free(t.Context(), nil)

				tasks := []Span{{0, 10}, {10, 100}, {100, 1000}}
				results := make(chan result, len(tasks))
				boss.Go(func(ctx context.Context) { start(ctx, tasks, results) })
				synctest.Wait()
				if stuck.taken == 0 {
					t.Fatal("the first worker was given no task")
				}
				if err := work(t.Context(), network.Node(""), []string{boss.Addr(), "newcomer"}); err != nil {
					t.Fatal(err)
				}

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
