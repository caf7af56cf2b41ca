package loop_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func hasFired(ctx context.Context, timer *loop.Timer) (fired bool) {
	_ = loop.Select(ctx, timer.OnFire(func() { fired = true }), loop.Default(nil))
	return fired
}

func TestATimerFiresOnceForItsLastSetting(t *testing.T) {
	check := func(t *testing.T, ctx context.Context) {
		start, timer := time.Now(), loop.NewTimer(time.Second)
		_ = loop.Sleep(ctx, 2*time.Second)
		timer.Reset(time.Hour)
		expect(t, "a firing from before Reset", hasFired(ctx, timer), false)
		time.AfterFunc(time.Second, func() { timer.Reset(time.Second) })
		expect(t, "Wait", timer.Wait(ctx), nil)
		expect(t, "the time", time.Since(start), 4*time.Second)
		expect(t, "a second firing", hasFired(ctx, timer), false)
		expect(t, "Stop of a spent timer", timer.Stop(), false)
		timer.Reset(-1)
		expect(t, "Stop of a fired timer", timer.Stop(), true)
		expect(t, "a firing from before Stop", hasFired(ctx, timer), false)
		timer.Reset(0)
		expect(t, "a firing at once", hasFired(ctx, timer), true)
		expect(t, "a nil timer's firing", hasFired(ctx, nil), false)
	}
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		check(t, t.Context())
		do(t, l, func(ctx context.Context) { check(t, ctx) })
	})
}

// The real clock makes a ring and a Reset meet.
func TestARingThatIsUnderWayIsDropped(t *testing.T) {
	var timer loop.Timer
	for i := range 3000 {
		timer.Reset(time.Duration(1 + i%50*100))
		loop.Yield()
		timer.Reset(time.Hour)
		if loop.Yield(); hasFired(t.Context(), &timer) {
			t.Fatal("an old setting fired")
		}
	}
	timer.Reset(1)
	expect(t, "Wait", timer.Wait(t.Context()), nil)
}

func TestInEveryOrderAResetTimerFiresOnTime(t *testing.T) {
	expect(t, "the outcomes", explore(t, func(ctx context.Context) string {
		start, timer := time.Now(), loop.NewTimer(time.Second)
		_ = loop.Sleep(ctx, time.Second)
		timer.Reset(time.Second)
		return fmt.Sprint(loop.Select(ctx, timer.OnFire(nil)), time.Since(start))
	}), "<nil> 2s")
}

func TestATimerBelongsToItsNode(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var timer *loop.Timer
		node := w.Node("node", func(n *sim.Node) {
			n.Go(func(context.Context, *rpc.Node) error { timer = loop.NewTimer(time.Minute); return nil })
		})
		w.Wait()
		node.Pause()
		w.Sleep(2 * time.Minute)
		expect(t, "a firing on a paused node", hasFired(t.Context(), timer), false)
		node.Resume()
		w.Sleep(time.Second)
		expect(t, "a firing after the pause", hasFired(t.Context(), timer), true)
		timer.Reset(time.Minute)
		node.Crash()
		w.Sleep(2 * time.Minute)
		expect(t, "a firing on a crashed node", hasFired(t.Context(), timer), false)
	}, sim.Seeds(3))
}

func ExampleTimer() {
	onFiber(func(ctx context.Context) error {
		heartbeats := loop.NewChan[int](3)
		for term := range 3 {
			heartbeats.TrySend(term)
		}
		election := loop.NewTimer(time.Hour)
		defer election.Stop()
		for leading := false; !leading; {
			err := loop.Select(ctx,
				heartbeats.OnRecv(func(term int, _ bool) {
					fmt.Println("heartbeat", term)
					election.Reset([]time.Duration{time.Hour, time.Hour, time.Millisecond}[term])
				}),
				election.OnFire(func() { leading = true }))
			if err != nil {
				return err
			}
		}
		fmt.Println("time for an election")
		return nil
	})
	// Output:
	// heartbeat 0
	// heartbeat 1
	// heartbeat 2
	// time for an election
}
