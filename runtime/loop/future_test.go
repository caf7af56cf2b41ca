package loop_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// after returns a future that gets its outcome in some seconds.
func after(seconds, value int, err error) *loop.Future[int] {
	f, complete := loop.NewFuture[int]()
	if seconds == 0 {
		complete(value, err)
	} else {
		time.AfterFunc(time.Duration(seconds)*time.Second, func() { complete(value, err) })
	}
	return f
}

func expectOutcome[T any](t *testing.T, f *loop.Future[T], want string) {
	t.Helper()
	start := time.Now()
	value, err := f.Await(t.Context())
	expect(t, "the outcome", fmt.Sprint(value, " ", err, " after ", time.Since(start)), want)
}

func TestCombinators(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errOther := errors.New("other")
		expectOutcome(t, loop.All(after(3, 1, nil), after(0, 2, nil), after(1, 3, nil)), "[1 2 3] <nil> after 3s")
		expectOutcome(t, loop.All(after(9, 1, nil), after(2, 2, errBoom)), "[] boom after 2s")
		expectOutcome(t, loop.All[*loop.Future[int]](), "[] <nil> after 0s")

		expectOutcome(t, loop.Any(after(3, 1, nil), after(1, 2, errBoom), after(2, 3, nil)), "3 <nil> after 2s")
		expectOutcome(t, loop.Any(after(0, 1, nil), after(0, 2, nil)), "1 <nil> after 0s")
		expectOutcome(t, loop.Any(after(2, 1, errBoom), after(1, 2, errOther)), "0 boom\nother after 2s")
		expectOutcome(t, loop.Any[*loop.Future[int]](), "0 loop: Any of no futures after 0s")

		slowly := func(n int) (string, error) { return strings.Repeat("x", n), loop.Sleep(t.Context(), time.Second) }
		expectOutcome(t, loop.Then(after(1, 2, nil), slowly), "xx <nil> after 2s")
		expectOutcome(t, loop.Then(after(1, 2, errBoom), slowly), " boom after 1s")
		_, err := loop.Then(after(0, -1, nil), slowly).Await(t.Context())
		if !strings.HasPrefix(fmt.Sprint(err), "panic: strings: negative Repeat count") {
			t.Errorf("a panic in Then gave %v", err)
		}
	})
}

func TestThenRunsOnItsCallersLoopAndNeverInline(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		var next *loop.Future[int]
		do(t, l, func(context.Context) {
			loop.SetPriority(7)
			returned := false
			for seconds := range 2 {
				next = loop.Then(after(seconds, 1, nil), func(n int) (int, error) {
					expect(t, "Then has returned", returned, true)
					return n, loop.Select(context.Background())
				})
			}
			returned = true
		})
		time.Sleep(time.Minute)
		fibers := l.Fibers()
		expect(t, "the priorities", fmt.Sprint(fibers[0].Priority, fibers[1].Priority), "7 7")
		l.Close()
		expectErr(t, "the outcome", errOf(next.Await(t.Context())), loop.ErrClosed)
	})
}

func TestALastingFutureKeepsNothingOfFinishedCombinators(t *testing.T) {
	lasting, complete := loop.NewFuture[int]()
	results := []weak.Pointer[loop.Future[int]]{
		weak.Make(loop.Any(lasting, after(0, 1, nil))),
		weak.Make(loop.Any(after(0, 1, nil), lasting)),
	}
	runtime.GC()
	for _, result := range results {
		expect(t, "the result", result.Value(), nil)
	}
	complete(0, nil)
}

func TestVarIsBoundOnce(t *testing.T) {
	v := loop.NewVar[int]()
	expect(t, "Ready", v.Ready(), false)
	expectErr(t, "Bind", v.Bind(1), nil)
	expectErr(t, "a second Bind", v.Bind(2), loop.ErrBound)
	value, _ := v.Await(t.Context())
	expect(t, "the value", value, 1)
}

func TestASlowWatcherSkipsToTheNewestValue(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		var o loop.Observable[int]
		seen := make([][]int, 2)
		for i, pause := range []time.Duration{0, time.Minute} {
			l.Go(func(ctx context.Context) {
				for value, err := range o.Watch(ctx) {
					if err == nil {
						seen[i] = append(seen[i], value)
						_ = loop.Sleep(ctx, pause)
					}
				}
			})
		}
		for i := range 3 {
			time.Sleep(time.Second)
			o.Set(i + 1)
		}
		time.Sleep(time.Hour)
		do(t, l, func(context.Context) { expect(t, "the values seen", fmt.Sprint(seen), "[[0 1 2 3] [0 3]]") })
		expect(t, "Get", o.Get(), 3)
	})
}

func TestTheZeroVarCombines(t *testing.T) {
	var v loop.Var[int]
	doubled := loop.Then(loop.Any(&v), func(n int) (int, error) { return 2 * n, nil })
	expectErr(t, "Select", loop.Select(t.Context(), loop.OnReady(&v, nil), loop.Timeout(0, func() { _ = v.Bind(4) })), nil)
	got, err := doubled.Await(t.Context())
	expectErr(t, "Await", err, nil)
	expect(t, "the value", got, 8)
}

func TestAFailurePassesDownALongChainOnAShortStack(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		do(t, l, func(ctx context.Context) {
			defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
			f, complete := loop.NewFuture[int]()
			for range 10_000 {
				f = loop.Then(f, func(n int) (int, error) { return n, nil })
			}
			complete(0, io.EOF)
			expectErr(t, "the last future", errOf(f.Await(ctx)), io.EOF)
		})
	})
}
