package durable_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/testbank"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/runtime/sim/history"
)

// "go tool rpcgen test" adds clock faults to these tests, and -sim.seeds makes them longer.

type addition struct {
	Key    string
	Amount int
}

// An overdrawn account gives -1.
var accounts = history.Model[int, addition, int]{
	Key: func(a addition) string { return a.Key },
	Step: func(balance int, a addition) (int, int) {
		if balance+a.Amount < 0 {
			return balance, -1
		}
		return balance + a.Amount, balance + a.Amount
	},
}

// persist repeats what is safe to repeat, until it has worked.
func persist(ctx context.Context, f func() error) {
	for f() != nil && loop.Sleep(ctx, time.Second) == nil {
	}
}

// underFaults runs body with all of the simulator's faults, and then with an unruly store.
func underFaults(t *testing.T, seeds int, body func(rig)) {
	t.Run("faults", func(t *testing.T) {
		simulate(t, seeds, func(r rig) {
			r.Chaos(sim.AllFaults)
			body(r)
		})
	})
	t.Run("unruly", func(t *testing.T) {
		simulate(t, seeds, func(r rig) {
			r.unruly = true
			body(r)
		})
	})
}

func TestABankSurvives(t *testing.T) {
	const transfers, funds = 4, 1 << 10
	underFaults(t, 60, func(r rig) {
		var (
			mu    sync.Mutex
			keys  = map[string]string{} // of steps, by transfer
			drawn = map[string]number{} // by the step, as the fiber saw it
			draws number
		)
		register := func(m *durable.Member, runs bool) *durable.Func[testbank.Transfer, number] {
			body := func(ctx context.Context, t testbank.Transfer) (number, error) {
				id := fmt.Sprint(t)
				if _, err := add(ctx, m, t.From, -t.Amount); err != nil {
					return 0, err
				}
				draw, err := durable.Step(ctx, "draw", numbers, func(_ context.Context, key string) (number, error) {
					mu.Lock()
					defer mu.Unlock()
					if earlier, ok := keys[id]; ok && earlier != key {
						r.Errorf("a step had the keys %s and %s", earlier, key)
					}
					keys[id] = key
					draws++
					return draws, nil
				})
				mu.Lock()
				if earlier, ok := drawn[id]; ok && earlier != draw {
					r.Errorf("a step gave %d and then %d", earlier, draw)
				}
				drawn[id] = draw
				mu.Unlock()
				bonus, signalErr := bonuses.Receive(ctx, 0)
				if err := errors.Join(err, signalErr, durable.Sleep(ctx, time.Duration(t.Amount)*100*time.Millisecond)); err != nil {
					return 0, err
				}
				_, err = add(ctx, m, t.To, t.Amount)
				return bonus, err
			}
			if !runs {
				body = nil
			}
			return durable.Register(m, "transfer", testbank.TransferCodec(), numbers, body)
		}
		for _, name := range []string{"a", "b", "c"} {
			r.member(name, func(m *durable.Member) { serveAccounts(m); register(m, true) })
		}
		h := history.New(r.World, accounts)
		for _, name := range []string{"alice", "bob"} {
			r.client(name, func(ctx context.Context, m *durable.Member) error {
				if r.unruly {
					serveAccounts(m)
				}
				for range 8 {
					a := addition{[]string{"x", "y"}[r.Choose(2)], []int{0, 0, 1, 3, 7, -2, -5}[r.Choose(7)]}
					// Some calls are given up while they may still take effect.
					limited, cancel := context.WithTimeout(ctx, []time.Duration{30 * time.Millisecond, time.Minute, time.Minute}[r.Choose(3)])
					op := h.Call(a)
					balance, err := add(limited, m, a.Key, a.Amount)
					if cancel(); errors.Is(err, testbank.ErrOverdrawn) {
						balance, err = -1, nil
					}
					op.Return(balance, err)
					_ = loop.Sleep(ctx, time.Duration(r.Choose(4))*400*time.Millisecond)
				}
				return nil
			})
		}
		r.client("teller", func(ctx context.Context, m *durable.Member) error {
			// A deposit whose outcome is unknown may yet be made, so a fiber makes it.
			fund := durable.Register(m, "fund", numbers, numbers, func(ctx context.Context, amount number) (number, error) {
				_, err := add(ctx, m, "source", int(amount))
				return 0, err
			})
			persist(ctx, func() error { return fund.Start(ctx, "once", funds) })
			if _, err := fund.Await(ctx, "once"); err != nil {
				return err
			}
			transfer := register(m, false)
			for i := range transfers {
				id := fmt.Sprint(i)
				persist(ctx, func() error {
					return transfer.Start(ctx, id, testbank.Transfer{From: "source", To: "sink", Amount: 1 << i})
				})
			}
			for i := range transfers {
				persist(ctx, func() error {
					if err := bonuses.Send(ctx, transfer, fmt.Sprint(i), number(i)); wantCode(finished, err) != nil {
						return err
					}
					return nil
				})
			}
			for i := range transfers {
				if err := want(number(i), nil)(transfer.Await(ctx, fmt.Sprint(i))); err != nil {
					return err
				}
			}
			_ = loop.Sleep(ctx, 5*time.Second) // for what should not land any more
			// Each amount is a bit of its own, so a transfer that is lost or doubled shows.
			var source, sink int
			persist(ctx, func() (err error) { source, err = add(ctx, m, "source", 0); return err })
			persist(ctx, func() (err error) { sink, err = add(ctx, m, "sink", 0); return err })
			if moved := 1<<transfers - 1; sink != moved || source != funds-moved {
				return fmt.Errorf("the balances are %d and %d", source, sink)
			}
			return nil
		})
	})
}

func TestThereIsOneLeaderAtATime(t *testing.T) {
	underFaults(t, 40, func(r rig) {
		var (
			latest uint64
			acted  int
		)
		for _, name := range []string{"a", "b", "c"} {
			r.member(name, func(m *durable.Member) {
				m.Lead("chief", func(ctx context.Context, token uint64) error {
					if token == latest {
						r.Errorf("two leaders have the token %d", token)
					} else if token > latest {
						latest = token
					}
					for ; ctx.Err() == nil; _ = loop.Sleep(ctx, 250*time.Millisecond) {
						if acted++; token != latest {
							r.Errorf("the leader with token %d goes on after that with %d has begun", token, latest)
						}
					}
					return nil
				})
			})
		}
		r.Sleep(25 * time.Second)
		r.Calm()
		r.Sleep(10 * time.Second)
		if before := acted; !r.Until(5*time.Second, func() bool { return acted > before }) {
			r.Errorf("there is no leader")
		}
	})
}
