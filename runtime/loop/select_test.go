package loop_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

func TestChangingTheCasesLeavesAWaitingSelectAlone(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		a, b, got := loop.NewChan[int](0), loop.NewChan[int](0), 0
		cases := []loop.Case{a.OnRecv(func(item int, _ bool) { got = item }), b.OnRecv(nil)}
		l.Go(func(ctx context.Context) { expectErr(t, "Select", loop.Select(ctx, cases...), nil) })
		do(t, l, func(context.Context) {
			cases[0], cases[1] = loop.Case{}, loop.Timeout(0, nil)
			expect(t, "the send", a.TrySend(7), true)
		})
		synctest.Wait()
		expect(t, "the item", got, 7)
	})
}

func ExampleOnRecvFrom() {
	onFiber(func(ctx context.Context) error {
		ticker := time.NewTicker(time.Millisecond)
		defer ticker.Stop()
		jobs := loop.NewChan[string](0)
		return loop.Select(ctx,
			jobs.OnRecv(func(job string, _ bool) { fmt.Println(job) }),
			loop.OnRecvFrom(ticker.C, func(time.Time, bool) { fmt.Println("tick") }))
	})
	// Output: tick
}

func TestGoChannelsAsCases(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		var taken string
		note := func(what string) func() { return func() { taken = what } }
		received := func(item error, ok bool) { taken = fmt.Sprint(item, ok) }
		// try calls meanwhile once Select is waiting.
		try := func(want string, wantErr error, meanwhile func(), cases ...loop.Case) {
			t.Helper()
			if taken = "nothing"; meanwhile != nil {
				go func() { synctest.Wait(); meanwhile() }()
			}
			do(t, l, func(ctx context.Context) { expectErr(t, want, loop.Select(ctx, cases...), wantErr) })
			expect(t, "the case", taken, want)
		}
		c, idle, other := make(chan error), make(chan error), loop.NewChan[int](0)
		recv, send, never := loop.OnRecvFrom(c, received), loop.OnSendTo(c, nil, note("sent")), loop.OnSendTo(idle, nil, nil)

		try("default", nil, nil, recv, send, loop.OnRecvFrom[int](nil, nil), loop.Default(note("default")))
		try("timeout", nil, nil, recv, send, loop.Timeout(time.Second, note("timeout")))
		try("Chan", nil, func() { other.TrySend(1) }, recv, other.OnRecv(func(int, bool) { taken = "Chan" }))
		try("<nil> true", nil, func() { c <- nil }, never, recv)
		try(context.Canceled.Error()+" true", nil, func() { c <- context.Canceled }, recv)
		try("sent", nil, func() { expectErr(t, "the item", <-c, nil) }, never, send)
		try("nothing", loop.ErrChanClosed, func() { close(c) }, never, send)
		try("nothing", loop.ErrChanClosed, nil, never, send)
		try("<nil> false", nil, nil, never, recv, loop.Default(nil))
		try("nothing", loop.ErrClosed, l.Close, never)
	})
}

func TestSelectRefusesTooManyGoChannels(t *testing.T) {
	c := loop.NewChan[int](0)
	cases := append(slices.Repeat([]loop.Case{loop.OnRecvFrom(make(chan int), nil)}, 1<<16), c.OnRecv(nil))
	expectPanic(t, "loop: Select on more than 65535 Go channels", func() { _ = loop.Select(t.Context(), cases...) })
	expect(t, "a send to the Select", c.TrySend(1), false)
}
