package loop_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

func ExampleLoop_Fibers() {
	l := loop.New()
	defer l.Close()
	l.Go(func(ctx context.Context) { _ = loop.Sleep(ctx, time.Hour) }, loop.Name("janitor"))
	_ = l.Do(context.Background(), func(context.Context) error {
		janitor := l.Fibers()[0]
		fmt.Println(janitor.Name, "waits for", janitor.WaitsFor)
		return nil
	})
	// Output: janitor waits for a timer
}

func napTwice(ctx context.Context) {
	for range 2 {
		_ = loop.Sleep(ctx, time.Minute)
	}
}

func TestADumpDescribesEachFiberWhileTheLoopIsStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := loop.New(loop.Logger(slog.New(slog.DiscardHandler)))
		defer l.Close()
		l.Go(napTwice, loop.Priority(3))
		l.Go(func(ctx context.Context) { _ = loop.Sleep(ctx, time.Second) }, loop.Name("ended"))
		time.Sleep(70 * time.Second)

		never, _ := loop.NewFuture[int]()
		l.Go(func(ctx context.Context) {
			loop.SetName("two\nlines")
			_, _ = never.Await(ctx)
		})
		time.Sleep(5 * time.Second)
		release := make(chan struct{})
		defer close(release)
		l.Go(func(context.Context) { <-release }, loop.Name("hog"))
		time.Sleep(2100 * time.Millisecond)

		var dump strings.Builder
		if err := l.Dump(&dump); err != nil {
			t.Fatal(err)
		}
		var headings []string
		for line := range strings.Lines(dump.String()) {
			if !strings.HasPrefix(line, "    ") {
				headings = append(headings, line)
			}
		}
		want := `fiber "loop_test.napTwice", priority 3, age 1m17.1s, waits for a timer
fiber "two\nlines", age 7.1s, waits for a future
fiber "hog", age 2.025s, has the turn
`
		if got := strings.Join(headings, ""); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
		for _, f := range l.Fibers() {
			if !strings.Contains(f.Stack, "dump_test.go:") || strings.Contains(f.Stack, "sched") {
				t.Errorf("the stack of %q is\n%s", f.Name, f.Stack)
			}
		}
	})
}

func TestADumpIsSafeBesideBusyFibers(t *testing.T) {
	l := loop.New()
	defer l.Close()
	var churn func(context.Context)
	churn = func(ctx context.Context) {
		loop.Yield()
		if loop.Sleep(ctx, time.Microsecond) == nil {
			l.Go(churn, loop.Name("churn"))
		}
	}
	for range 8 {
		l.Go(churn)
	}
	for range 50 {
		if err := l.Dump(io.Discard); err != nil {
			t.Fatal(err)
		}
		if n := len(l.Fibers()); n > 8 {
			t.Fatalf("%d fibers are listed, and at most 8 run", n)
		}
	}
}

func TestNamingAFiberKeepsItsOwnProfileLabels(t *testing.T) {
	onLoop(t, func(t *testing.T, l *loop.Loop, _ *logBuffer) {
		var profile strings.Builder
		do(t, l, func(ctx context.Context) {
			pprof.Do(ctx, pprof.Labels("tenant", "blue"), func(context.Context) {
				loop.SetName("worker")
				loop.SetPriority(1)
				_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
			})
		})
		expect(t, "the label is there", strings.Contains(profile.String(), `"tenant":"blue"`), true)
	})
}
