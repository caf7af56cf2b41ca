package loop_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// endlessWaits has, under the reason that it gives, each wait on something that never comes.
var endlessWaits = map[string]func(ctx context.Context) error{
	"a channel send":       func(ctx context.Context) error { return loop.NewChan[int](0).Send(ctx, 1) },
	"a channel receive":    func(ctx context.Context) error { return lastErr(loop.NewChan[int](1).All(ctx)) },
	"a select":             func(ctx context.Context) error { return loop.Select(ctx, loop.NewChan[int](0).OnRecv(nil)) },
	"a timer":              func(ctx context.Context) error { return new(loop.Timer).Wait(ctx) },
	"a condition":          func(ctx context.Context) error { return new(loop.Cond).Wait(ctx) },
	"a dataflow variable":  func(ctx context.Context) error { return errOf(loop.NewVar[int]().Await(ctx)) },
	"a variable to change": func(ctx context.Context) error { return lastErr(loop.NewObservable(1).Watch(ctx)) },
	"a Go channel send":    func(ctx context.Context) error { return loop.SendTo(ctx, make(chan int), 1) },
	"a Go channel receive": func(ctx context.Context) error { return errOf(loop.RecvFrom(ctx, make(chan int))) },
	"a mutex": func(ctx context.Context) error {
		var mu loop.Mutex
		mu.TryLock()
		return mu.Lock(ctx)
	},
	"a semaphore": func(ctx context.Context) error {
		s := loop.NewSemaphore(1)
		s.TryAcquire()
		return s.Acquire(ctx)
	},
	"a wait group": func(ctx context.Context) error {
		var g loop.WaitGroup
		g.Add(1)
		return g.Wait(ctx)
	},
}

func TestEveryWaitEndsWithItsContextOrItsLoop(t *testing.T) {
	for reason, wait := range endlessWaits {
		t.Run(reason, func(t *testing.T) {
			onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
				timed := func(ctx context.Context) error {
					ctx, cancel := context.WithTimeout(ctx, time.Second)
					defer cancel()
					return wait(ctx)
				}
				expectErr(t, "on a goroutine", timed(t.Context()), context.DeadlineExceeded)
				expectErr(t, "on a fiber", l.Do(t.Context(), timed), context.DeadlineExceeded)

				var parked, later error
				l.Go(func(ctx context.Context) {
					parked = wait(context.Background())
					later = wait(ctx)
				})
				synctest.Wait()
				expect(t, "the reason", l.Fibers()[0].WaitsFor, reason)
				l.Close()
				expectErr(t, "as the loop closes", parked, loop.ErrClosed)
				expectErr(t, "on a closed loop", later, loop.ErrClosed)
			})
		})
	}
}

func TestAFiberThatRetriesAFailedWaitGivesWay(t *testing.T) {
	for reason, wait := range endlessWaits {
		onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
			do(t, l, func(ctx context.Context) {
				ctx, cancel := context.WithCancel(ctx)
				cancel()
				ran := false
				l.Go(func(context.Context) { ran = true })
				expectErr(t, reason, wait(ctx), context.Canceled)
				expect(t, reason+" gave way", ran, true)
			})
		})
	}
}

func TestMisusePanicsAndChangesNothing(t *testing.T) {
	var (
		mu    loop.Mutex
		group loop.WaitGroup
	)
	semaphore, cond := loop.NewSemaphore(1), loop.NewCond(&mu)
	expectPanic(t, "loop: Unlock of an unlocked Mutex", mu.Unlock)
	expectPanic(t, "loop: Cond.Wait without its Mutex locked", func() { _ = cond.Wait(t.Context()) })
	expectPanic(t, "loop: Release of a Semaphore that nobody holds", semaphore.Release)
	expectPanic(t, "loop: negative WaitGroup counter", group.Done)
	expectPanic(t, "loop: NewSemaphore needs at least one permit", func() { loop.NewSemaphore(0) })
	expectPanic(t, "loop: NewChan with a negative capacity", func() { loop.NewChan[int](-1) })
	expectPanic(t, "loop: Select with two Default cases", func() { _ = loop.Select(t.Context(), loop.Default(nil), loop.Default(nil)) })

	cond.Signal()
	expect(t, "two tries at each", fmt.Sprint(mu.TryLock(), mu.TryLock(), semaphore.TryAcquire(), semaphore.TryAcquire()), "true false true false")
	expectErr(t, "WaitGroup.Wait", group.Wait(t.Context()), nil)
}

func TestMutexIsFair(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		var mu loop.Mutex
		order := ""
		for _, name := range []string{"a", "b", "c"} {
			l.Go(func(ctx context.Context) {
				for range 2 {
					expectErr(t, "Lock", mu.Lock(ctx), nil)
					_ = loop.Sleep(ctx, time.Second)
					order += name
					mu.Unlock()
				}
			})
		}
		time.Sleep(time.Minute)
		do(t, l, func(context.Context) { expect(t, "the order", order, "abcabc") })
	})
}

// A waiter is cancelled and served in one turn, in either order. Whichever
// counts, exactly one of it and the waiter behind it must get through.
func TestAHandOffThatMeetsACancellationIsNotLost(t *testing.T) {
	type handOff func() (wait func(context.Context) error, serve func())
	for name, prepare := range map[string]handOff{
		"receive": func() (func(context.Context) error, func()) {
			c := loop.NewChan[int](0)
			return func(ctx context.Context) error { return errOf(c.Recv(ctx)) }, func() { c.TrySend(1) }
		},
		"send": func() (func(context.Context) error, func()) {
			c := loop.NewChan[int](0)
			return func(ctx context.Context) error { return c.Send(ctx, 1) }, func() { c.TryRecv() }
		},
		"select": func() (func(context.Context) error, func()) {
			c := loop.NewChan[int](0)
			return func(ctx context.Context) error { return loop.Select(ctx, c.OnRecv(nil)) }, func() { c.TrySend(1) }
		},
		"lock": func() (func(context.Context) error, func()) {
			mu := new(loop.Mutex)
			mu.TryLock()
			return mu.Lock, mu.Unlock
		},
		"signal": func() (func(context.Context) error, func()) {
			c := loop.NewCond(nil)
			return c.Wait, c.Signal
		},
	} {
		// A wait on an ended context gives way before it leaves the line, so some delay hits that gap.
		for delay := range 4 {
			onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
				wait, serve := prepare()
				first, cancel := context.WithCancel(t.Context())
				defer cancel()
				served := 0
				do(t, l, func(context.Context) {
					for _, ctx := range []context.Context{first, t.Context()} {
						l.Go(func(context.Context) {
							if wait(ctx) == nil {
								served++
							}
						})
					}
					for range delay {
						loop.Yield()
					}
					cancel()
					loop.Yield()
					serve()
				})
				synctest.Wait()
				expect(t, fmt.Sprintf("%s after %d turns", name, delay), served, 1)
			})
		}
	}
}

func TestCondWaitReturnsWithTheLock(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		cond := loop.NewCond(new(loop.Mutex))
		ctx, cancel := context.WithCancel(t.Context())
		var log []string
		for i, ctx := range []context.Context{ctx, t.Context(), t.Context(), t.Context()} {
			l.Go(func(context.Context) {
				expectErr(t, "Lock", cond.L.Lock(ctx), nil)
				defer cond.L.Unlock()
				err := cond.Wait(ctx)
				log = append(log, fmt.Sprint(i, " ", err))
			})
		}
		step := func(act func(), want string) {
			t.Helper()
			act()
			synctest.Wait()
			expect(t, "the waits that returned", strings.Join(log, ", "), want)
			log = nil
		}
		step(func() {}, "")
		expect(t, "TryLock", cond.L.TryLock(), true)
		step(cancel, "")
		step(cond.L.Unlock, "0 context canceled")
		step(cond.Signal, "1 <nil>")
		step(cond.Broadcast, "2 <nil>, 3 <nil>")
	})
}

func TestWaitGroupWakesEveryWaiterAndCanBeReused(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		var group loop.WaitGroup
		woken := 0
		group.Add(2)
		for range 3 {
			l.Go(func(ctx context.Context) {
				expectErr(t, "Wait", group.Wait(ctx), nil)
				woken++
			})
		}
		group.Done()
		synctest.Wait()
		expect(t, "woken early", woken, 0)
		group.Done()
		group.Add(1)
		synctest.Wait()
		expect(t, "woken", woken, 3)
	})
}

var errBoom = errors.New("boom")

func TestScopeAwaitsItsFibersHoweverItEnds(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(s *loop.Scope, cancelParent func()) error
		want string
	}{
		"failure":              {func(*loop.Scope, func()) error { return errBoom }, "boom"},
		"panic":                {func(*loop.Scope, func()) error { panic("oops") }, "panic: oops"},
		"Goexit":               {func(*loop.Scope, func()) error { runtime.Goexit(); return nil }, "the function called runtime.Goexit"},
		"Cancel":               {func(s *loop.Scope, _ func()) error { s.Cancel(); return nil }, "<nil>"},
		"parent":               {func(_ *loop.Scope, cancel func()) error { cancel(); return nil }, "context canceled"},
		"failure after Cancel": {func(s *loop.Scope, _ func()) error { s.Cancel(); return errBoom }, "boom"},
		"panic after a failure": {func(s *loop.Scope, _ func()) error {
			s.Go(func(context.Context) error { _ = loop.Sleep(context.Background(), time.Second); panic("late") })
			return errBoom
		}, "boom\npanic: late"},
	} {
		run := func(t *testing.T, ctx context.Context) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			scope, cleaned := loop.NewScope(ctx), false
			scope.Go(func(ctx context.Context) error {
				err := loop.Select(ctx)
				_ = loop.Sleep(context.Background(), time.Minute)
				cleaned = true
				return err
			})
			scope.Go(func(context.Context) error { return test.end(scope, cancel) })
			got, _, _ := strings.Cut(fmt.Sprint(scope.Wait()), "\n\n")
			expect(t, name, got, test.want)
			expect(t, name+": the other fiber ended", cleaned, true)
		}
		onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
			run(t, t.Context())
			do(t, l, func(ctx context.Context) { run(t, ctx) })
		})
	}
}

func TestScopeRunsOnTheLoopThatMadeIt(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		var scope *loop.Scope
		do(t, l, func(ctx context.Context) { scope = loop.NewScope(ctx) })
		scope.Go(func(ctx context.Context) error { return loop.Select(ctx) })
		synctest.Wait()
		l.Close()
		expectErr(t, "Wait", scope.Wait(), loop.ErrClosed)
	})
}
