package sim_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAJumpMovesOneWallClockAndNoTimer(t *testing.T) {
	needOverlay(t)
	sim.Run(t, func(w *sim.World) {
		began := time.Now()
		a := w.Client("a", func(context.Context, *rpc.Node) error {
			time.Sleep(time.Second)
			if wall, took := time.Now().Round(0).Sub(began), time.Since(began); wall != time.Second-time.Hour || took != time.Second {
				return fmt.Errorf("a second took %v, and %v by the wall clock", took, wall)
			}
			return nil
		})
		w.Sleep(time.Millisecond)
		a.JumpClock(-time.Hour)
		if wall := time.Now().Round(0).Sub(began); wall != time.Millisecond {
			w.Errorf("the test's own clock has moved by %v", wall)
		}
	}, sim.Seeds(2))
}

func TestNoTimerIsEarlyByItsOwnClockAndDriftIsBounded(t *testing.T) {
	needOverlay(t)
	sim.Run(t, func(w *sim.World) {
		w.Client("a", func(ctx context.Context, _ *rpc.Node) error {
			for i := range 60 {
				d, before := time.Duration(1+w.Rand().Int64N(1<<(i%34))), time.Now()
				switch i % 3 {
				case 0:
					time.Sleep(d)
				case 1:
					<-time.After(d)
				default:
					_ = loop.Sleep(ctx, d)
				}
				if took := time.Since(before); took < d || took > d+d/20+2 {
					return fmt.Errorf("a wait of %v took %v", d, took)
				}
			}
			return nil
		})
		w.Chaos(sim.Clocks)
	}, sim.Seeds(100))
}

func TestRandomFaultsSkewAndDriftClocks(t *testing.T) {
	needOverlay(t)
	for fault, read := range map[string]func() time.Time{"drift": time.Now, "skew": func() time.Time { return time.Now().Round(0).Truncate(time.Minute) }} {
		f := mustFail(t, func(w *sim.World) {
			var latest atomic.Pointer[time.Time]
			for _, name := range []string{"a", "b"} {
				w.Client(name, func(context.Context, *rpc.Node) error {
					for range 50 {
						time.Sleep(10 * time.Millisecond)
						if now := read(); now.Before(*cmp.Or(latest.Swap(&now), &now)) {
							return fmt.Errorf("time has gone back")
						}
					}
					return nil
				})
			}
			w.Chaos(sim.AllFaults)
		})
		wantText(t, strings.Join(f.Faults, ""), fault+" of ")
	}
}

func TestWallClocksAgreeAgainAfterCalm(t *testing.T) {
	needOverlay(t)
	sim.Run(t, func(w *sim.World) {
		a := onNode(w, "a", func() {
			for {
				time.Sleep(10 * time.Millisecond)
			}
		})
		w.Chaos(sim.Clocks)
		w.Sleep(3 * time.Second)
		w.Calm()
		want := time.Now().UnixNano()
		a.Go(func(context.Context, *rpc.Node) error {
			if off := time.Now().UnixNano() - want; off != 0 {
				return fmt.Errorf("it is off by %v", time.Duration(off))
			}
			return nil
		})
	}, sim.Seeds(30))
}
