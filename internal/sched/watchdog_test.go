package sched

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func onLoop(t *testing.T, host Host, test func(*testing.T, *Loop)) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLoop(host, slog.New(slog.DiscardHandler))
		defer l.Close()
		test(t, l)
	})
}

func holdFor(l *Loop, d time.Duration) { l.Go(func(context.Context) { time.Sleep(d) }) }

func TestEveryTurnOfHalfASecondIsAStall(t *testing.T) {
	const ms = time.Millisecond
	for length, want := range map[time.Duration]int{400 * ms: 0, 500 * ms: 2, 600 * ms: 2, 700 * ms: 2} {
		for phase := time.Duration(0); phase < 400*ms; phase += 13 * ms {
			for _, busy := range []bool{true, false} {
				onLoop(t, System, func(t *testing.T, l *Loop) {
					if busy {
						holdFor(l, phase)
					} else {
						holdFor(l, 0)
						time.Sleep(phase)
					}
					holdFor(l, length)
					holdFor(l, length)
					time.Sleep(time.Minute)
					v := l.Vitals()
					if v.StallCount != want || slices.ContainsFunc(v.Stalls, func(s Stall) bool {
						return s.Ongoing || s.Lasted > length || s.Lasted < length-2*watchPeriod || !strings.Contains(s.Stack, "time.Sleep")
					}) {
						t.Errorf("two turns of %v after %v (busy: %v) left %+v", length, phase, busy, v.Stalls)
					}
				})
			}
		}
	}
}

type timerCounter struct {
	Host
	timers atomic.Int64
}

func (h *timerCounter) AfterFunc(d time.Duration, f func()) func() bool {
	h.timers.Add(1)
	return h.Host.AfterFunc(d, f)
}

func TestAnIdleLoopIsNotWatched(t *testing.T) {
	host := &timerCounter{Host: System}
	onLoop(t, host, func(t *testing.T, l *Loop) {
		l.Go(func(ctx context.Context) { _ = Sleep(ctx, 2*time.Hour) })
		time.Sleep(time.Hour)
		if n := host.timers.Load(); n != 3 {
			t.Errorf("%d timers were set, want the fiber's, one check and one to drop spare fibers", n)
		}
	})
}

func TestALoopIsStuckFromFiveSecondsUntilTheTurnEnds(t *testing.T) {
	onLoop(t, System, func(t *testing.T, l *Loop) {
		changes := make(chan bool, 8)
		l.OnStuck(func(stuck bool) { changes <- stuck })
		l.OnStuck(func(bool) { t.Error("a listener was told after its stop") })()
		after := func(d time.Duration, stuck bool, want ...bool) {
			t.Helper()
			time.Sleep(d)
			var got []bool
			for len(changes) > 0 {
				got = append(got, <-changes)
			}
			if l.Stuck() != stuck || !slices.Equal(got, want) {
				t.Errorf("stuck is %v after the changes %v, want %v after %v", l.Stuck(), got, stuck, want)
			}
		}
		for range 3 {
			holdFor(l, 4900*time.Millisecond)
		}
		after(time.Minute, false)

		holdFor(l, time.Minute)
		holdFor(l, time.Minute)
		after(5200*time.Millisecond, true, true)
		after(55*time.Second, false, false)
		after(5*time.Second, true, true)
		l.Close()
		after(time.Minute, false, false)
	})
}
