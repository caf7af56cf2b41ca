package loop_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

func ExampleByPriority() {
	l := loop.New(loop.ByPriority())
	defer l.Close()
	_ = l.Do(context.Background(), func(context.Context) error {
		l.Go(func(context.Context) { fmt.Println("compaction") }, loop.Priority(-1))
		l.Go(func(context.Context) { fmt.Println("request") })
		l.Go(func(context.Context) { fmt.Println("heartbeat") }, loop.Priority(10))
		loop.SetPriority(-2)
		loop.Yield()
		return nil
	})
	// Output:
	// heartbeat
	// request
	// compaction
}

func TestTurnsFollowThePolicy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		priorities := rapid.SliceOf(rapid.IntRange(-3, 3)).Draw(t, "priorities")
		ranked := rapid.Bool().Draw(t, "ranked")
		var options []loop.Option
		if ranked {
			options = append(options, loop.ByPriority())
		}
		l := loop.New(options...)
		var got, want []int
		_ = l.Do(context.Background(), func(context.Context) error {
			for i, p := range priorities {
				want = append(want, i)
				start := func() { l.Go(func(context.Context) { got = append(got, i) }, loop.Priority(p)) }
				if i%3 != 2 {
					start()
					continue
				}
				// Posts from outside take another path, and must keep their place.
				posted := make(chan struct{})
				go func() { start(); close(posted) }()
				<-posted
			}
			return nil
		})
		l.Close()
		if ranked {
			slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(priorities[b], priorities[a]) })
		}
		if !slices.Equal(got, want) {
			t.Fatalf("ran in the order %v, want %v", got, want)
		}
	})
}

func TestAWokenFiberKeepsItsPriorityAndPassesItOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := loop.New(loop.ByPriority())
		defer l.Close()
		gate, open := loop.NewFuture[bool]()
		var got []string
		for priority := range 3 {
			l.Go(func(ctx context.Context) {
				_, _ = gate.Await(ctx)
				got = append(got, fmt.Sprint(priority))
				l.Go(func(context.Context) { got = append(got, fmt.Sprint("child of ", priority)) })
			}, loop.Priority(priority))
			synctest.Wait()
		}
		l.Go(func(context.Context) { open(true, nil) })
		synctest.Wait()
		if want := []string{"2", "child of 2", "1", "child of 1", "0", "child of 0"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestABusyPriorityDoesNotHoldUpCancellation(t *testing.T) {
	l := loop.New(loop.ByPriority())
	defer l.Close()
	ctx, cancel := context.WithCancel(t.Context())
	never, _ := loop.NewFuture[bool]()
	err := l.Do(ctx, func(ctx context.Context) error {
		woken := false
		defer func() { woken = true }()
		loop.SetPriority(2)
		l.Go(func(context.Context) {
			for cancel(); !woken; {
				loop.Yield()
			}
		}, loop.Priority(1))
		_, err := never.Await(ctx)
		return err
	})
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}
