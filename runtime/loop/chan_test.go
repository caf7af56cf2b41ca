package loop_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectErr(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got error %v, want %v", what, got, want)
	}
}

func expectPanic(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		expect(t, "the panic", fmt.Sprint(recover()), want)
	}()
	f()
}

func errOf[T any](_ T, err error) error { return err }

// lastErr drains seq, and returns the error of its last pair.
func lastErr[T any](seq func(func(T, error) bool)) (last error) {
	for _, last = range seq {
	}
	return last
}

// Without waits, a Chan does whatever a Go channel does.
func TestChanMatchesAGoChannel(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		capacity := random.IntN(6)
		c, model := loop.NewChan[int](capacity), make(chan int, capacity)
		for i := range 200 {
			if random.IntN(2) == 0 {
				room := len(model) < capacity
				if expect(t, "TrySend", c.TrySend(i), room); room {
					model <- i
				}
			} else {
				item, ok := c.TryRecv()
				if expect(t, "TryRecv", ok, len(model) > 0); len(model) > 0 {
					expect(t, "the item", item, <-model)
				}
			}
			expect(t, "Len", c.Len(), len(model))
		}
		expect(t, "Cap", c.Cap(), capacity)
	}
}

func TestChanServesWaitersOldestFirst(t *testing.T) {
	for _, capacity := range []int{0, 2} {
		onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
			c := loop.NewChan[int](capacity)
			for i := range 6 {
				l.Go(func(ctx context.Context) { expectErr(t, "Send", c.Send(ctx, i), nil) })
			}
			synctest.Wait()
			for i := range 6 {
				item, _ := c.Recv(t.Context())
				expect(t, "the item", item, i)
			}
			for i := range 6 {
				l.Go(func(ctx context.Context) {
					item, _ := c.Recv(ctx)
					expect(t, "the receiver's item", item, i)
				})
			}
			synctest.Wait()
			for i := range 6 {
				expect(t, "TrySend", c.TrySend(i), true)
			}
			synctest.Wait()
		})
	}
}

func TestClosingAChan(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		full, empty := loop.NewChan[int](1), new(loop.Chan[int])
		full.TrySend(1)
		var errs []error
		for _, wait := range []func(context.Context) error{
			func(ctx context.Context) error { return full.Send(ctx, 2) },
			func(ctx context.Context) error { return errOf(empty.Recv(ctx)) },
			func(ctx context.Context) error {
				return loop.Select(ctx, full.OnSend(3, func() { t.Error("sent on a closed channel") }))
			},
		} {
			l.Go(func(ctx context.Context) { err := wait(ctx); errs = append(errs, err) })
		}
		told := false
		l.Go(func(ctx context.Context) {
			expectErr(t, "Select", loop.Select(ctx, empty.OnRecv(func(_ int, ok bool) { told = !ok })), nil)
		})
		synctest.Wait()
		full.Close()
		full.Close()
		empty.Close()
		synctest.Wait()

		expect(t, "waits that ended", len(errs), 3)
		expect(t, "OnRecv saw the close", told, true)
		for _, err := range append(errs, full.Send(t.Context(), 4), loop.Select(t.Context(), full.OnSend(5, nil))) {
			expectErr(t, "a closed channel", err, loop.ErrChanClosed)
		}
		var left []int
		for item, err := range full.All(t.Context()) {
			expectErr(t, "All", err, nil)
			left = append(left, item)
		}
		expect(t, "what was left", fmt.Sprint(left), "[1]")
		expect(t, "TrySend", full.TrySend(6), false)
	})
}

func TestAnEndedContextTakesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	c, native := loop.NewChan[int](2), make(chan int, 2)
	c.TrySend(1)
	native <- 1
	var mu loop.Mutex
	for i, err := range []error{
		c.Send(ctx, 2), errOf(c.Recv(ctx)), loop.Select(ctx, c.OnRecv(nil)), mu.Lock(ctx),
		loop.SendTo(ctx, native, 2), errOf(loop.RecvFrom(ctx, native)),
	} {
		expectErr(t, fmt.Sprint("operation ", i), err, context.Canceled)
	}
	expect(t, "items", c.Len(), 1)
	expect(t, "items in the Go channel", len(native), 1)
	expect(t, "TryLock", mu.TryLock(), true)
}

func TestChanOperationsDoNotAllocate(t *testing.T) {
	l := loop.New()
	defer l.Close()
	do(t, l, func(ctx context.Context) {
		requests, replies, idle := loop.NewChan[int](0), loop.NewChan[int](1), loop.NewChan[int](0)
		scope := loop.NewScope(ctx)
		defer scope.Close()
		scope.Go(func(ctx context.Context) error {
			for item, err := range requests.All(ctx) {
				if err != nil {
					return err
				}
				_ = replies.Send(ctx, item)
				_ = replies.Send(ctx, item)
			}
			return nil
		})
		sum := 0
		cases := []loop.Case{idle.OnRecv(nil), replies.OnRecv(func(item int, _ bool) { sum += item })}
		allocations := testing.AllocsPerRun(1000, func() {
			_ = requests.Send(ctx, 1)
			_ = loop.Select(ctx, cases...)
			item, _ := replies.Recv(ctx)
			sum += item
		})
		expect(t, "allocations", allocations, 0)
		expect(t, "the sum", sum, 2002)
	})
}

func TestSelectTakesOneCase(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		in, out := loop.NewChan[string](0), loop.NewChan[string](0)
		future, complete := loop.NewFuture[string]()
		var off *loop.Chan[string]
		var log []string
		note := func(what string) func() { return func() { log = append(log, what) } }
		cases := []loop.Case{
			{}, off.OnRecv(nil), off.OnSend("", nil),
			in.OnRecv(func(item string, _ bool) { log = append(log, item) }),
			out.OnSend("item", note("sent")),
			out.OnRecv(func(string, bool) { t.Error("a Select met itself") }),
			loop.OnReady(future, func(value string, _ error) { log = append(log, value) }),
			loop.Timeout(time.Minute, note("timeout")),
		}
		expectErr(t, "Select", loop.Select(t.Context(), append(cases, loop.Default(note("default")))...), nil)
		for _, provoke := range []func(){
			func() { in.TrySend("received") },
			func() { item, _ := out.TryRecv(); expect(t, "the item", item, "item") },
			func() { time.Sleep(time.Minute) },
			func() { complete("ready", nil) },
		} {
			l.Go(func(ctx context.Context) { expectErr(t, "Select", loop.Select(ctx, cases...), nil) })
			synctest.Wait()
			provoke()
			synctest.Wait()
			expect(t, "a case is left waiting", in.TrySend("") || out.TrySend(""), false)
		}
		expectErr(t, "Select", loop.Select(t.Context(), append(cases, loop.Default(note("default")))...), nil)
		expect(t, "the cases taken", fmt.Sprint(log), "[default received sent timeout ready ready]")
	})
}

func TestSelectStarvesNoCase(t *testing.T) {
	closed := loop.NewChan[int](0)
	closed.Close()
	taken := make([]int, 12)
	var cases []loop.Case
	for i := range taken {
		cases = append(cases, closed.OnRecv(func(int, bool) { taken[i]++ }))
	}
	for range 12000 {
		_ = loop.Select(t.Context(), cases...)
	}
	if slices.Min(taken) < 500 {
		t.Errorf("the cases were taken %v times, want about 1000 each", taken)
	}
}

func TestGoChannelsDoNotHoldUpTheLoop(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		c, doomed := make(chan int), make(chan int)
		l.Go(func(ctx context.Context) {
			expectErr(t, "SendTo", loop.SendTo(ctx, c, 7), nil)
			_ = loop.Sleep(ctx, time.Second)
			close(c)
		})
		do(t, l, func(ctx context.Context) {
			item, err := loop.RecvFrom(ctx, c)
			expect(t, "RecvFrom", fmt.Sprint(item, err), "7 <nil>")
			expectErr(t, "a receive that the close ends", errOf(loop.RecvFrom(ctx, c)), loop.ErrChanClosed)
			expectErr(t, "a receive after it", errOf(loop.RecvFrom(ctx, c)), loop.ErrChanClosed)
			close(doomed)
			expectErr(t, "a send after it", loop.SendTo(ctx, doomed, 1), loop.ErrChanClosed)
		})
	})
}

// lateContext ends just after the check that precedes a wait.
type lateContext struct {
	context.Context
	checked bool
}

func (c *lateContext) Err() error {
	if c.checked {
		return context.Canceled
	}
	c.checked = true
	return nil
}

// A failed wait gives way before it returns, and the item arrives in that gap.
func TestAnItemThatArrivesAsTheWaitFailsIsKept(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		native, c := make(chan int), loop.NewChan[int](0)
		do(t, l, func(ctx context.Context) {
			l.Go(func(context.Context) { native <- 1 })
			item, err := loop.RecvFrom(&lateContext{Context: ctx}, native)
			expect(t, "RecvFrom", fmt.Sprint(item, err), "1 <nil>")

			l.Go(func(context.Context) { c.TrySend(2) })
			item, err = c.Recv(&lateContext{Context: ctx})
			expect(t, "Recv", fmt.Sprint(item, err), "2 <nil>")

			l.Go(func(context.Context) { c.TrySend(3) })
			err = loop.Select(&lateContext{Context: ctx}, c.OnRecv(func(i int, _ bool) { item = i }))
			expect(t, "Select", fmt.Sprint(item, err), "3 <nil>")
		})
	})
}
