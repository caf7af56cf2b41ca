package durable_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/testbank"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

var bonuses = durable.NewSignal("bonus", numbers)

// finished is the code of a signal to a fiber that has finished.
const finished = rpc.FailedPrecondition

type (
	body  = func(context.Context, number) (number, error)
	fiber = *durable.Func[number, number]
)

// withFiber runs f on a worker, and test on a client.
func (r rig) withFiber(f body, test func(context.Context, fiber) error) *sim.Node {
	worker := r.member("worker", func(m *durable.Member) { durable.Register(m, "job", numbers, numbers, f) })
	r.client("client", func(ctx context.Context, m *durable.Member) error {
		return test(ctx, durable.Register(m, "job", numbers, numbers, nil))
	})
	return worker
}

func constant(ctx context.Context, name string, n number, runs *int) (number, error) {
	return durable.Step(ctx, name, numbers, func(context.Context, string) (number, error) { *runs++; return n, nil })
}

func TestAFiberSleepsOutOfMemoryAndResumesAfterACrash(t *testing.T) {
	simulate(t, 3, func(r rig) {
		var steps, inMemory int
		worker := r.withFiber(func(ctx context.Context, n number) (number, error) {
			inMemory++
			defer func() { inMemory-- }()
			first, _ := constant(ctx, "first", n, &steps)
			_, failure := durable.Step(ctx, "fails", numbers, func(context.Context, string) (number, error) {
				steps++
				return 0, fmt.Errorf("no: %w", testbank.ErrOverdrawn)
			})
			if err := durable.Sleep(ctx, 2*time.Minute); err != nil || !errors.Is(failure, testbank.ErrOverdrawn) {
				return 0, fmt.Errorf("the sleep gave %w, and the step %w", err, failure)
			}
			return first + 1, nil
		}, func(ctx context.Context, job fiber) error {
			began := time.Now()
			err := errors.Join(job.Start(ctx, "x", 1), job.Start(ctx, "x", 5), want[number](2, nil)(job.Await(ctx, "x")))
			if took := time.Since(began); took < 2*time.Minute || took > 2*time.Minute+2*time.Second || steps != 2 {
				return fmt.Errorf("it took %v and %d steps", took, steps)
			}
			_, unknown := job.Await(ctx, "y")
			return errors.Join(err, wantCode(rpc.NotFound, unknown), wantCode(rpc.NotFound, job.Cancel(ctx, "y")))
		})
		if r.Sleep(time.Minute); inMemory != 0 {
			r.Errorf("it is still in memory")
		}
		worker.Restart()
	})
}

func TestSignalsComeOnceAndInOrderOrTimeOut(t *testing.T) {
	simulate(t, 10, func(r rig) {
		r.withFiber(func(ctx context.Context, digits number) (number, error) {
			for {
				digit, err := bonuses.Receive(ctx, 20*time.Second)
				if errors.Is(err, durable.ErrTimeout) {
					return digits, nil
				}
				digits = 10*digits + digit
			}
		}, func(ctx context.Context, job fiber) error {
			err := job.Start(ctx, "x", 0)
			for digit := range number(5) {
				err = errors.Join(err, bonuses.Send(ctx, job, "x", digit+1), loop.Sleep(ctx, time.Duration(r.Choose(3))*time.Second))
			}
			return errors.Join(err, want[number](12345, nil)(job.Await(ctx, "x")), wantCode(finished, bonuses.Send(ctx, job, "x", 1)))
		})
	})
}

func TestCancelingFailsOneOperation(t *testing.T) {
	for name, work := range map[string]func(context.Context) error{
		"sleep":  func(ctx context.Context) error { return durable.Sleep(ctx, time.Hour) },
		"signal": func(ctx context.Context) error { _, err := bonuses.Receive(ctx, 0); return err },
		"steps": func(ctx context.Context) (err error) {
			for err == nil {
				_, err = constant(ctx, "again", 0, new(int))
			}
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 3, func(r rig) {
				undone := 0
				r.withFiber(func(ctx context.Context, _ number) (number, error) {
					err := work(ctx)
					_, undoErr := constant(ctx, "undo", 0, &undone)
					return 0, errors.Join(err, undoErr, durable.Sleep(ctx, 5*time.Second))
				}, func(ctx context.Context, job fiber) error {
					err := errors.Join(job.Start(ctx, "x", 0), loop.Sleep(ctx, time.Second), job.Cancel(ctx, "x"), job.Cancel(ctx, "x"))
					return errors.Join(err, want[number](0, durable.ErrCanceled)(job.Await(ctx, "x")), want(1, nil)(undone, nil))
				})
			})
		})
	}
}

func TestChangedCodeStopsAFiberUntilItIsVersioned(t *testing.T) {
	steps := func(ctx context.Context, names ...string) (sum number) {
		for _, name := range names {
			n, _ := constant(ctx, name, number(len(name)), new(int))
			sum += n
		}
		return sum
	}
	versioned := func(ctx context.Context) number {
		if durable.Changed(ctx, "longer") {
			return steps(ctx, "longer")
		}
		return steps(ctx, "old")
	}
	for complaint, broken := range map[string]func(context.Context) number{
		`operation 1 was the step "old", and is now the step "new"`: func(ctx context.Context) number { return steps(ctx, "new") },
		"panic: unlucky": func(context.Context) number { panic("unlucky") },
		"a step must use its own context": func(ctx context.Context) number {
			steps(ctx, "old")
			_ = durable.Sleep(ctx, 10*time.Second)
			_, _ = durable.Step(ctx, "outer", numbers, func(context.Context, string) (number, error) {
				defer func() { _ = recover() }()
				return steps(ctx, "inner"), nil
			})
			return 0
		},
	} {
		simulate(t, 2, func(r rig) {
			code := func(ctx context.Context) number { return steps(ctx, "old") }
			var worker *sim.Node
			worker = r.withFiber(func(ctx context.Context, _ number) (number, error) {
				sum := code(ctx)
				return sum, durable.Sleep(ctx, 10*time.Second)
			}, func(ctx context.Context, job fiber) error {
				err := errors.Join(job.Start(ctx, "old", 0), loop.Sleep(ctx, 5*time.Second))
				code = broken
				if _, stop := job.Await(ctx, "old"); !errors.Is(stop, durable.ErrStopped) || !strings.Contains(stop.Error(), complaint) {
					return fmt.Errorf("it ended with %w", stop)
				}
				code = versioned
				worker.Restart()
				err = errors.Join(err, job.Start(ctx, "new", 0), want[number](6, nil)(job.Await(ctx, "new")))
				return errors.Join(err, want[number](3, nil)(job.Await(ctx, "old")))
			})
		})
	}
}

func TestAFiberThatEndsSoonerThanItsHistoryStops(t *testing.T) {
	simulate(t, 2, func(r rig) {
		sleeps := true
		r.withFiber(func(ctx context.Context, _ number) (number, error) {
			if sleeps {
				sleeps = false
				return 0, durable.Sleep(ctx, 10*time.Second)
			}
			return 1, nil
		}, func(ctx context.Context, job fiber) error {
			return errors.Join(job.Start(ctx, "x", 0), want[number](0, durable.ErrStopped)(job.Await(ctx, "x")))
		})
	})
}

func TestFibersStartAwaitShedAndArePruned(t *testing.T) {
	simulate(t, 3, func(r rig) {
		r.member("worker", func(m *durable.Member) {
			var countdown fiber
			countdown = durable.Register(m, "countdown", numbers, numbers, func(ctx context.Context, n number) (number, error) {
				if err := durable.Sleep(ctx, 3*time.Second); err != nil || n == 0 {
					return 7, err
				}
				return 0, countdown.Continue(n - 1)
			})
			durable.Register(m, "parent", numbers, numbers, func(ctx context.Context, n number) (number, error) {
				if err := countdown.Start(ctx, "child", n); err != nil {
					return 0, err
				}
				return countdown.Await(ctx, "child")
			})
		})
		r.Client("client", func(ctx context.Context, node *rpc.Node) error {
			parent := durable.Register(r.join(ctx, node), "parent", numbers, numbers, nil)
			err := errors.Join(parent.Start(ctx, "x", 5), want[number](7, nil)(parent.Await(ctx, "x")), want(4, nil)(records(ctx, node, "h/"), nil))
			tool := stored.NewFibersClient(node.Peer("worker"))
			var listed []string
			for s, listErr := range tool.List(ctx, "") {
				listed, err = append(listed, s.Function+" "+s.ID+" "+s.State), errors.Join(err, listErr)
			}
			if !slices.Equal(listed, []string{"countdown child done", "parent x done"}) {
				return fmt.Errorf("it lists %q", listed)
			}
			err = errors.Join(err, loop.Sleep(ctx, time.Second), want(0, nil)(parent.Prune(ctx, time.Hour)), want(1, nil)(parent.Prune(ctx, 0)), want(1, nil)(tool.Prune(ctx, "countdown", time.Second)))
			return errors.Join(err, want(0, nil)(records(ctx, node, "h/")+records(ctx, node, "f/")+records(ctx, node, "a/"), nil))
		})
	})
}

func TestMoreFibersThanMayRunAtOnceAllFinish(t *testing.T) {
	simulate(t, 2, func(r rig) {
		r.Client("worker", func(ctx context.Context, node *rpc.Node) error {
			m, err := durable.Join(ctx, node, durable.StoreAt(node.Peer("store")), durable.Config{Fibers: 4})
			if err != nil {
				return err
			}
			running, most := 0, 0
			job := durable.Register(m, "job", numbers, numbers, func(ctx context.Context, n number) (number, error) {
				running++
				defer func() { running-- }()
				most = max(most, running)
				return n, durable.Sleep(ctx, 200*time.Millisecond)
			})
			for i := range number(40) {
				err = errors.Join(err, job.Start(ctx, fmt.Sprint(i), i))
			}
			for i := range number(40) {
				err = errors.Join(err, want(i, nil)(job.Await(ctx, fmt.Sprint(i))))
			}
			return errors.Join(err, want(4, nil)(most, nil))
		})
	})
}

func TestAStepKeepsItsKeyWhenOperationsAreAddedBeforeIt(t *testing.T) {
	simulate(t, 1, func(r rig) {
		var keys []string
		worker := r.withFiber(func(ctx context.Context, _ number) (number, error) {
			if len(keys) > 0 && durable.Changed(ctx, "fee") {
				_, _ = constant(ctx, "fee", 0, new(int))
			}
			for range 2 {
				_, _ = durable.Step(ctx, "charge", numbers, func(ctx context.Context, key string) (number, error) {
					keys = append(keys, key)
					return 0, loop.Sleep(ctx, 5*time.Second)
				})
			}
			return 0, nil
		}, func(ctx context.Context, job fiber) error {
			return errors.Join(job.Start(ctx, "x", 0), want[number](0, nil)(job.Await(ctx, "x")))
		})
		r.Until(time.Minute, func() bool { return len(keys) > 0 })
		worker.Restart()
		if r.Wait(); len(keys) != 3 || keys[0] != keys[1] || keys[1] == keys[2] {
			r.Errorf("the keys are %q", keys)
		}
	})
}

func TestAFibersCallsOutlastItsDeadlinesAndAnOwnerWithOldCode(t *testing.T) {
	simulate(t, 2, func(r rig) {
		upgraded := false
		r.member("bank", func(m *durable.Member) {
			durable.Serve(m, testbank.RegisterAccount, testbank.BalanceCodec(), func(_ string, b *testbank.Balance) testbank.Account {
				if !upgraded {
					return outdated{}
				}
				return account{b}
			})
		})
		r.client("client", func(ctx context.Context, m *durable.Member) error {
			job := durable.Register(m, "job", numbers, numbers, func(ctx context.Context, _ number) (number, error) {
				hasty, cancel := context.WithTimeout(ctx, time.Second)
				defer cancel()
				balance, err := add(hasty, m, "x", 1)
				return number(balance), errors.Join(err, loop.Blocking(func() error { return want(3, nil)(add(hasty, m, "x", 2)) }))
			})
			return errors.Join(job.Start(ctx, "x", 0), want[number](1, nil)(job.Await(ctx, "x")))
		})
		r.Sleep(10 * time.Second)
		upgraded = true
	})
}

type outdated struct{ account }

func (outdated) Add(context.Context, int) (int, error) {
	return 0, rpc.Errorf(rpc.Unimplemented, "no such method")
}

func TestFibersThatPollLetOthersRun(t *testing.T) {
	simulate(t, 2, func(r rig) {
		r.Client("worker", func(ctx context.Context, node *rpc.Node) error {
			m, err := durable.Join(ctx, node, durable.StoreAt(node.Peer("store")), durable.Config{Fibers: 2})
			if err != nil {
				return err
			}
			var job fiber
			job = durable.Register(m, "job", numbers, numbers, func(ctx context.Context, polls number) (number, error) {
				if err := durable.Sleep(ctx, 500*time.Millisecond); err != nil || polls == 0 {
					return 1, err
				}
				return 0, job.Continue(polls)
			})
			err = errors.Join(job.Start(ctx, "a", 1), job.Start(ctx, "b", 1), loop.Sleep(ctx, 3*time.Second), job.Start(ctx, "c", 0))
			soon, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			return errors.Join(err, want[number](1, nil)(job.Await(soon, "c")))
		})
	})
}

func TestAStoppedFiberCanBeAbandonedAndPruned(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.Client("a", func(ctx context.Context, node *rpc.Node) error {
			job := durable.Register(r.join(ctx, node), "job", numbers, numbers, func(ctx context.Context, n number) (number, error) {
				return 0, durable.Sleep(ctx, time.Hour/time.Duration(n))
			})
			tool := stored.NewFibersClient(node.Peer("a"))
			err := errors.Join(job.Start(ctx, "sound", 1), job.Start(ctx, "x", 0), want[number](0, durable.ErrStopped)(job.Await(ctx, "x")),
				wantCode(rpc.FailedPrecondition, tool.Abandon(ctx, "job", "sound")), tool.Abandon(ctx, "job", "x"))
			_, abandoned := job.Await(ctx, "x")
			_, nameless := tool.Prune(ctx, "", 0)
			_, negative := job.Prune(ctx, -time.Hour)
			return errors.Join(err, wantCode(rpc.Aborted, abandoned), wantCode(rpc.InvalidArgument, nameless), wantCode(rpc.InvalidArgument, negative),
				want(1, nil)(job.Prune(ctx, 0)), loop.Sleep(ctx, 5*time.Second), want(1, nil)(records(ctx, node, "a/"), nil))
		})
	})
}

// The guard comes in a third deploy, as the error of a stopped fiber advises.
func TestALateGuardSuitsFibersOfTheOldAndTheUnguardedCode(t *testing.T) {
	simulate(t, 1, func(r rig) {
		deploy := 1
		worker := r.member("worker", func(m *durable.Member) {
			serveAccounts(m)
			durable.Register(m, "job", numbers, numbers, func(ctx context.Context, fees number) (number, error) {
				for range 2 {
					if deploy == 2 || deploy == 3 && durable.Changed(ctx, "fee") {
						_, _ = add(ctx, m, "fees", 1)
						fees++
					}
					_ = durable.Sleep(ctx, 100*time.Second)
				}
				return fees, nil
			})
		})
		r.Client("client", func(ctx context.Context, node *rpc.Node) (err error) {
			m := r.join(ctx, node)
			job := durable.Register(m, "job", numbers, numbers, nil)
			for _, id := range []string{"old", "unguarded"} {
				err = errors.Join(err, job.Start(ctx, id, 0), loop.Sleep(ctx, 20*time.Second))
				worker.Crash()
				deploy++
				worker.Restart()
			}
			return errors.Join(err, want[number](1, nil)(job.Await(ctx, "old")), want[number](2, nil)(job.Await(ctx, "unguarded")), want(3, nil)(add(ctx, m, "fees", 0)))
		})
	})
}

func TestAFiberThatAwaitsAnotherIsWokenByItsEnd(t *testing.T) {
	simulate(t, 2, func(r rig) {
		var late time.Duration
		r.member("nursery", func(m *durable.Member) {
			durable.Register(m, "child", numbers, numbers, func(ctx context.Context, n number) (number, error) {
				return n, durable.Sleep(ctx, time.Duration(n)*time.Second)
			})
		})
		r.client("home", func(ctx context.Context, m *durable.Member) (err error) {
			child := durable.Register(m, "child", numbers, numbers, nil)
			parent := durable.Register(m, "parent", numbers, numbers, func(ctx context.Context, n number) (number, error) {
				return child.Await(ctx, fmt.Sprint(n))
			})
			for _, n := range []number{2, 9} {
				id := fmt.Sprint(n)
				err = errors.Join(err, child.Start(ctx, id, n), parent.Start(ctx, id, n), want(n, nil)(child.Await(ctx, id)))
				ended := time.Now()
				err = errors.Join(err, want(n, nil)(parent.Await(ctx, id)))
				late = max(late, time.Since(ended))
			}
			return errors.Join(err, want(time.Second, nil)(max(late, time.Second), nil))
		})
	})
}

// A meter counts the bytes that are written to a store.
type meter struct {
	durable.Store
	bytes int
}

func (m *meter) Commit(ctx context.Context, changes []durable.Change) (durable.Outcome, error) {
	for _, c := range changes {
		m.bytes += len(c.Value)
	}
	return m.Store.Commit(ctx, changes)
}

func TestWaitingSignalsAreWrittenOnceAndPruned(t *testing.T) {
	const sent, size = 40, 1 << 20 / 40 // which fill the inbox
	simulate(t, 1, func(r rig) {
		r.Client("a", func(ctx context.Context, node *rpc.Node) error {
			store, letters := &meter{Store: durable.StoreAt(node.Peer("store"))}, durable.NewSignal("letter", testbank.BalanceCodec())
			var job fiber
			job = durable.Register(must(durable.Join(ctx, node, store, durable.Config{})), "job", numbers, numbers, func(ctx context.Context, n number) (number, error) {
				if n == 0 {
					_, _ = bonuses.Receive(ctx, 0)
					return 0, job.Continue(1)
				}
				first, _ := letters.Receive(ctx, 0)
				second, _ := letters.Receive(ctx, 0)
				return number(10*first.Amount + second.Amount), nil
			})
			err, text := job.Start(ctx, "x", 0), strings.Repeat("x", size-20)
			for i := range sent {
				err = errors.Join(err, letters.Send(ctx, job, "x", testbank.Balance{Amount: i + 1, Label: text}))
			}
			return errors.Join(err, wantCode(rpc.ResourceExhausted, letters.Send(ctx, job, "x", testbank.Balance{Label: text})),
				bonuses.Send(ctx, job, "x", 0), want[number](12, nil)(job.Await(ctx, "x")), want(1, nil)(store.bytes/(sent*(size-20)), nil),
				want(sent-2, nil)(records(ctx, node, "s/"), nil), want(1, nil)(job.Prune(ctx, 0)), want(0, nil)(records(ctx, node, "s/"), nil))
		})
	})
}
