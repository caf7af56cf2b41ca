package rpc_test

import (
	"cmp"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestBadTimingsAreRefusedByName(t *testing.T) {
	for want, timings := range map[string]rpc.Timings{
		"Silence is 500ms, and must be from 1s": {Silence: 500 * time.Millisecond},
		"Silence is 25h":                        {Silence: 25 * time.Hour},
		"Dial is -1s":                           {Dial: -time.Second},
		"Backoff is 2ns":                        {Backoff: 2},
	} {
		if _, err := rpc.NewNode(rpc.NewKey(), rpc.Timing(timings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPingsOutlastAPauseAndNoticeALoss(t *testing.T) {
	for _, silence := range []time.Duration{0, time.Second, time.Minute} {
		for start := 3 * time.Second; start < 5*time.Second; start += 111 * time.Millisecond {
			runWorld(t, true, func(w *world) {
				timing, pause := rpc.Timing(rpc.Timings{Silence: silence}), cmp.Or(silence, 7*time.Second)
				call := w.start(w.ctx, w.peer(w.server(rpc.Parallel, untilCancelled, timing), timing), "")
				hold := func(held bool) {
					w.hold(true, held)
					w.hold(false, held)
				}
				time.Sleep(start)
				hold(true)
				time.Sleep(pause + time.Second) // TCP takes that second to send again
				hold(false)
				time.Sleep(start)
				hold(true)
				lost := time.Now()
				w.fails(w.outcome(call), rpc.Unavailable, mayHaveRun, "nothing was heard")
				if took := time.Since(lost); took < pause || took > pause+3*time.Second {
					w.Errorf("with a Silence of %v, the call ended %v after the loss at %v", pause, took, start)
				}
			})
		}
	}
}

// redialling returns a node that keeps dialling addr, and a count of its failures.
func (w *world) redialling(addr string, timings rpc.Timings) (node *rpc.Node, failures func() int) {
	log := new(record)
	node = w.serverAt("a:1", rpc.Parallel, testsvc.Funcs{}, rpc.Timing(timings),
		rpc.Logger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
	w.Cleanup(node.Peer(addr).KeepConnected())
	return node, func() int { return strings.Count(log.String(), "a dial failed") }
}

func TestBackoffGrowsToItsLimit(t *testing.T) {
	for _, limit := range []time.Duration{time.Second, 5 * time.Minute} {
		runWorld(t, false, func(w *world) {
			_, failures := w.redialling("b:1", rpc.Timings{Backoff: limit})
			time.Sleep(5 * limit)
			before := failures()
			time.Sleep(10 * limit)
			if n := failures() - before; n < 10 || n > 20 {
				w.Errorf("%d dials in ten times %v", n, limit)
			}
		})
	}
}

func TestOtherCallersDoNotUndoTheBackoff(t *testing.T) {
	runWorld(t, false, func(w *world) {
		a, failures := w.redialling("b:1", rpc.Timings{Backoff: time.Hour})
		time.Sleep(3 * time.Hour)
		before := failures()
		for range 50 {
			w.ok(w.echo(w.server(rpc.Parallel, nil).Peer(a.Addr()), ""))
			time.Sleep(time.Second)
		}
		if n := failures() - before; n > 5 {
			w.Errorf("50 callers caused %d dials", n)
		}

		// They have used up the guesses, but this caller is known by its address.
		w.ok(w.echo(w.serverAt("b:1", rpc.Parallel, testsvc.Funcs{}).Peer(a.Addr()), ""))
		synctest.Wait()
		began := time.Now()
		if w.ok(w.echo(a.Peer("b:1"), "")); time.Since(began) > 0 {
			w.Errorf("the call waited for %v", time.Since(began))
		}
	})
}
