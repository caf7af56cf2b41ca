package loop_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// onLoop runs test in a bubble, which also proves that Close leaves no goroutine behind.
func onLoop(t *testing.T, test func(t *testing.T, l *loop.Loop, log *logBuffer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		log := new(logBuffer)
		l := loop.New(loop.Logger(slog.New(slog.NewTextHandler(log, nil))))
		defer l.Close()
		test(t, l, log)
	})
}

func do(t *testing.T, l *loop.Loop, f func(ctx context.Context)) {
	t.Helper()
	if err := l.Do(t.Context(), func(ctx context.Context) error { f(ctx); return nil }); err != nil {
		t.Fatal(err)
	}
}

func TestFibersGiveWayOnlyWhereTheyWait(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		var order []string
		do(t, l, func(context.Context) {
			for _, name := range []string{"a", "b"} {
				l.Go(func(context.Context) {
					order = append(order, name+"1")
					runtime.Gosched()
					order = append(order, name+"2")
					loop.Yield()
					order = append(order, name+"3")
				})
			}
			order = append(order, "parent")
		})
		synctest.Wait()
		if want := []string{"parent", "a1", "a2", "b1", "b2", "a3", "b3"}; !slices.Equal(order, want) {
			t.Errorf("order = %v, want %v", order, want)
		}
	})
}

func TestStateNeedsNoLock(t *testing.T) {
	l := loop.New()
	defer l.Close()
	var (
		count   int
		callers sync.WaitGroup
	)
	for range 8 {
		callers.Go(func() {
			for range 500 {
				_ = l.Do(t.Context(), func(ctx context.Context) error {
					count++
					_, err := loop.Park(ctx, func(resume func(int, error)) { go resume(0, nil) })
					count++
					return err
				})
			}
		})
	}
	callers.Wait()
	if count != 8000 {
		t.Errorf("count = %d, want 8000", count)
	}
}

func TestPark(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		check := func(ctx context.Context) {
			early, _ := loop.Park(ctx, func(resume func(int, error)) { resume(1, nil); resume(2, nil) })
			late, _ := loop.Park(ctx, func(resume func(int, error)) { time.AfterFunc(time.Hour, func() { resume(3, nil) }) })
			if early != 1 || late != 3 {
				t.Errorf("Park gave %d and %d, want 1 and 3", early, late)
			}
		}
		do(t, l, check)
		check(t.Context())
	})
}

func TestContextEndsEveryWait(t *testing.T) {
	never, _ := loop.NewFuture[int]()
	waits := map[string]func(context.Context) error{
		"Sleep": func(ctx context.Context) error { return loop.Sleep(ctx, time.Hour) },
		"Await": func(ctx context.Context) error { _, err := never.Await(ctx); return err },
		"Park": func(ctx context.Context) error {
			_, err := loop.Park(ctx, func(func(int, error)) {})
			return err
		},
	}
	for name, wait := range waits {
		t.Run(name, func(t *testing.T) {
			onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
				check := func(ctx context.Context) {
					ctx, cancel := context.WithTimeout(ctx, time.Minute)
					defer cancel()
					began := time.Now()
					if err := wait(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Minute {
						t.Errorf("got %v after %v", err, time.Since(began))
					}
				}
				do(t, l, check)
				check(t.Context())

				var closed error
				l.Go(func(context.Context) { closed = wait(context.Background()) })
				synctest.Wait()
				l.Close()
				if !errors.Is(closed, loop.ErrClosed) {
					t.Errorf("after Close: %v", closed)
				}
			})
		})
	}
}

func TestAFiberThatRetriesAFailedWaitLetsOthersRun(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		tries := 0
		do(t, l, func(context.Context) {
			stop := false
			l.Go(func(context.Context) { stop = true })
			for ; !stop && tries < 100; tries++ {
				_ = loop.Sleep(ended, time.Second)
			}
		})
		if tries != 1 {
			t.Errorf("the other fiber ran after %d tries", tries)
		}
	})
}

func TestAGoroutineWithAFibersContextBlocksOnlyItself(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		f, complete := loop.NewFuture[int]()
		got := make(chan int)
		do(t, l, func(context.Context) {
			l.Go(func(ctx context.Context) {
				go func() { v, _ := f.Await(ctx); got <- v }()
			})
		})
		synctest.Wait()
		do(t, l, func(context.Context) { complete(7, nil) })
		if v := <-got; v != 7 {
			t.Errorf("got %d", v)
		}
	})
}

func TestTheLoopSurvives(t *testing.T) {
	for name, c := range map[string]struct {
		fiber func(context.Context)
		err   string
	}{
		"panic":            {func(context.Context) { panic("boom") }, "boom"},
		"panic after wait": {func(ctx context.Context) { _ = loop.Sleep(ctx, 1); panic("boom") }, "boom"},
		"Goexit":           {func(context.Context) { runtime.Goexit() }, "Goexit"},
		"Goexit after wait": {func(ctx context.Context) {
			_ = loop.Sleep(ctx, 1)
			runtime.Goexit()
		}, "Goexit"},
		"panic in Blocking":  {func(context.Context) { _ = loop.Blocking(func() error { panic("boom") }) }, "boom"},
		"Goexit in Blocking": {func(context.Context) { _ = loop.Blocking(func() error { runtime.Goexit(); return nil }) }, "Goexit"},
		"locked and parked": {func(ctx context.Context) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			_ = loop.Sleep(ctx, 1)
		}, "<nil>"},
		"left locked":       {func(context.Context) { runtime.LockOSThread() }, "<nil>"},
		"locked and Goexit": {func(context.Context) { runtime.LockOSThread(); runtime.Goexit() }, "Goexit"},
	} {
		t.Run(name, func(t *testing.T) {
			onLoop(t, func(t *testing.T, l *loop.Loop, log *logBuffer) {
				bystander := errors.New("still asleep")
				l.Go(func(ctx context.Context) { bystander = loop.Sleep(ctx, time.Second) })
				l.Go(c.fiber)
				err := l.Do(t.Context(), func(ctx context.Context) error { c.fiber(ctx); return nil })
				if !strings.Contains(fmt.Sprint(err), c.err) {
					t.Errorf("Do = %v, want %s", err, c.err)
				}
				time.Sleep(2 * time.Second)
				do(t, l, func(context.Context) {})
				if bystander != nil {
					t.Error(bystander)
				}
				if c.err == "boom" && !strings.Contains(log.String(), "loop_test.go") {
					t.Errorf("the log lacks the stack: %s", log)
				}
			})
		})
	}
}

func TestACallerLockedToItsThread(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	l := loop.New()
	defer l.Close()
	if err := l.Do(t.Context(), func(ctx context.Context) error { return loop.Sleep(ctx, time.Microsecond) }); err != nil {
		t.Error(err)
	}
}

func TestBlockingFreesTheLoopAndAlwaysWaits(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		release, result := make(chan error), make(chan error, 1)
		l.Go(func(context.Context) { result <- loop.Blocking(func() error { return <-release }) })
		do(t, l, func(context.Context) {})
		l.Close()
		if len(result) != 0 {
			t.Fatal("Blocking returned before its function")
		}
		want := errors.New("done")
		release <- want
		if err := <-result; !errors.Is(err, want) {
			t.Errorf("got %v", err)
		}
	})
}

func holdTheLoop(release <-chan struct{}) { <-release }

func TestAStallIsLoggedOnceWithItsStack(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, log *logBuffer) {
		do(t, l, func(ctx context.Context) {
			for range 100 {
				time.Sleep(100 * time.Millisecond) // busy, but taking turns
				loop.Yield()
			}
			_ = loop.Sleep(ctx, time.Minute)
		})
		if log.String() != "" {
			t.Fatalf("logged without a stall: %s", log)
		}
		release := make(chan struct{})
		l.Go(func(context.Context) { holdTheLoop(release) })
		time.Sleep(time.Minute)
		close(release)
		if n := strings.Count(log.String(), "holdTheLoop"); n != 1 {
			t.Errorf("the stack was logged %d times: %s", n, log)
		}
	})
}

func TestDoNeverLeavesItsFunctionRunning(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		l.Go(func(context.Context) { time.Sleep(time.Minute) })
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		ran := false
		err := l.Do(ctx, func(context.Context) error { ran = true; return nil })
		do(t, l, func(context.Context) {})
		if ran || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("ran = %v, err = %v", ran, err)
		}

		ctx, cancel = context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err = l.Do(ctx, func(context.Context) error { return loop.Sleep(context.Background(), time.Minute) })
		if err != nil {
			t.Errorf("Do gave up on a function that had started: %v", err)
		}
	})
}

func TestAClosedLoopStillRunsWhatIsPosted(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		do(t, l, func(context.Context) { l.Close() })
		synctest.Wait()
		got := make(chan error)
		l.Go(func(ctx context.Context) { got <- context.Cause(ctx) })
		if err := <-got; !errors.Is(err, loop.ErrClosed) {
			t.Errorf("the context's cause is %v", err)
		}
		if err := l.Do(t.Context(), nil); !errors.Is(err, loop.ErrClosed) {
			t.Errorf("Do = %v", err)
		}
	})
}

func TestAnIdleLoopDropsItsSpareFibers(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		before := runtime.NumGoroutine()
		for range 1000 {
			l.Go(func(ctx context.Context) { _ = loop.Sleep(ctx, time.Second) })
		}
		time.Sleep(time.Minute)
		if grew := runtime.NumGoroutine() - before; grew > 20 {
			t.Errorf("%d more goroutines", grew)
		}
	})
}

func TestPull(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		check := func(ctx context.Context) {
			cleaned := false
			next, stop := loop.Pull2(func(yield func(int, error) bool) {
				defer func() { cleaned = true }()
				for i := 0; yield(i, loop.Sleep(ctx, time.Second)); i++ {
				}
			})
			var got []int
			for range 3 {
				v, _, _ := next()
				got = append(got, v)
			}
			stop()
			stop()
			if _, _, more := next(); more || !cleaned || !slices.Equal(got, []int{0, 1, 2}) {
				t.Errorf("got %v, more = %v, cleaned = %v", got, more, cleaned)
			}
		}
		var otherRanAt time.Duration
		began := time.Now()
		l.Go(func(ctx context.Context) { _ = loop.Sleep(ctx, time.Millisecond); otherRanAt = time.Since(began) })
		do(t, l, check)
		if otherRanAt != time.Millisecond {
			t.Errorf("another fiber waited %v", otherRanAt)
		}
		check(t.Context())
	})
}

func TestASleepOfNoTimeFailsOnAClosedLoop(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		do(t, l, func(ctx context.Context) {
			l.Close()
			expectErr(t, "with the loop's context", loop.Sleep(ctx, 0), loop.ErrClosed)
			expectErr(t, "with another", loop.Sleep(t.Context(), 0), loop.ErrClosed)
		})
	})
}
