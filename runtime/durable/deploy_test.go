package durable_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/testbank"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A rolling deploy starts the new member before it stops the old one, which keeps its share of the fibers until then.
func TestAFixResumesTheFibersOfAMemberThatLeavesLater(t *testing.T) {
	const fibers = 12
	simulate(t, 2, func(r rig) {
		old := r.withFiber(func(context.Context, number) (number, error) { panic("unlucky") }, func(ctx context.Context, job fiber) (err error) {
			for i := range number(fibers) {
				err = errors.Join(err, job.Start(ctx, fmt.Sprint(i), i))
			}
			err = errors.Join(err, loop.Sleep(ctx, 30*time.Second))
			for i := range number(fibers) {
				err = errors.Join(err, want(i, nil)(job.Await(ctx, fmt.Sprint(i))))
			}
			return err
		})
		r.Sleep(5 * time.Second)
		r.member("fixed", func(m *durable.Member) {
			durable.Register(m, "job", numbers, numbers, func(_ context.Context, n number) (number, error) { return n, nil })
		})
		r.Sleep(10 * time.Second)
		old.Crash()
	})
}

// It moves too many bytes to be run for each of the simulator's seeds.
func TestNewCodeCanContinueAFiberWhoseHistoryIsFull(t *testing.T) {
	files := must(disk.Dir(t.TempDir()))
	large := func(context.Context, string) (testbank.Balance, error) {
		return testbank.Balance{Label: strings.Repeat("x", 1<<20-100)}, nil
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, fixed := range []bool{false, true} {
		node := must(rpc.NewNode(rpc.NewKey(), rpc.Logger(slog.New(slog.DiscardHandler))))
		m := must(durable.Join(ctx, node, must(durable.ServeStore(node, files)), durable.Config{Lease: time.Second}))
		var job fiber
		job = durable.Register(m, "job", numbers, numbers, func(ctx context.Context, n number) (number, error) {
			for range n {
				if fixed && durable.Changed(ctx, "shed") {
					return 0, job.Continue(0)
				}
				_, _ = durable.Step(ctx, "large", testbank.BalanceCodec(), large)
			}
			return 7, nil
		})
		err := errors.Join(node.Listen("127.0.0.1:0"), job.Start(ctx, "x", 100))
		got, outcome := job.Await(ctx, "x")
		for fixed && errors.Is(outcome, durable.ErrStopped) && loop.Sleep(ctx, 10*time.Millisecond) == nil {
			got, outcome = job.Await(ctx, "x")
		}
		if fixed {
			outcome = want[number](7, nil)(got, outcome)
		} else {
			outcome = want[number](0, durable.ErrStopped)(got, outcome)
		}
		if err := errors.Join(err, outcome, node.Shutdown(ctx)); err != nil {
			t.Fatal(err)
		}
	}
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestAMemberThatNeverListensSaysWhyItGetsNoWork(t *testing.T) {
	lines := make(logLines, 100)
	files := must(disk.Dir(t.TempDir()))
	node := must(rpc.NewNode(rpc.NewKey(), rpc.Logger(slog.New(slog.NewTextHandler(lines, nil)))))
	defer node.Close()
	serveAccounts(must(durable.Join(t.Context(), node, must(durable.ServeStore(node, files)), durable.Config{Lease: 100 * time.Millisecond})))
	for line := ""; !strings.Contains(line, "does not listen"); {
		select {
		case line = <-lines:
		case <-time.After(10 * time.Second):
			t.Fatal("it has not said so")
		}
	}
}
