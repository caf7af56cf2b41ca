package sched

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func newTestLoop(t *testing.T) *Loop {
	l := NewLoop(System, slog.New(slog.DiscardHandler))
	t.Cleanup(l.Close)
	return l
}

// onBoth runs test twice: start runs its function as a goroutine, and then as a fiber.
func onBoth(t *testing.T, test func(t *testing.T, start func(func()))) {
	t.Run("goroutine", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, func(f func()) { go f() }) })
	})
	t.Run("fiber", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			l := newTestLoop(t)
			test(t, func(f func()) { l.Post(Func(f)) })
		})
	})
}

func TestEarlyRaisesCountAsOne(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(func())) {
		var s Signal
		s.Raise()
		s.Raise()
		results := make(chan error, 2)
		start(func() {
			results <- s.Wait(t.Context(), "first")
			results <- s.Wait(t.Context(), "second")
		})
		if synctest.Wait(); len(results) != 1 {
			t.Fatalf("%d waits have ended, want 1", len(results))
		}
		s.Raise()
		if err := errors.Join(<-results, <-results); err != nil {
			t.Error(err)
		}
	})
}

func TestASignalWorksAfterAFailedWait(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(func())) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var s Signal
		results := make(chan error)
		start(func() { results <- s.Wait(ctx, "never") })
		if err := <-results; !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
		s.Raise()
		start(func() { results <- s.Wait(ctx, "raised") })
		if err := <-results; err != nil {
			t.Errorf("a raised signal lost to an ended context: %v", err)
		}
	})
}

func TestClosingALoopEndsWaitButNotBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, results := newTestLoop(t), make(chan error, 2)
		var waited, blocked Signal
		l.Post(Func(func() { results <- waited.Wait(context.Background(), "never") }))
		l.Post(Func(func() {
			blocked.Block("a raise")
			results <- nil
		}))
		synctest.Wait()
		l.Close()
		if err := <-results; !errors.Is(err, ErrClosed) || len(results) > 0 {
			t.Errorf("Wait returned %v, and %d Blocks have ended", err, len(results))
		}
		blocked.Raise()
		<-results
	})
}
