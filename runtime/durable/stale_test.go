package durable_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/testbank"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A trap fails the first commit that has a change which it is set for, and keeps that to be made much later.
type trap struct {
	durable.Store
	setFor func(durable.Change) bool
	caught []durable.Change
	// lose acknowledges that commit, as a database does before it fails over to an asynchronous standby.
	lose bool
}

func (t *trap) Commit(ctx context.Context, changes []durable.Change) (durable.Outcome, error) {
	if t.caught == nil && t.setFor != nil && slices.ContainsFunc(changes, t.setFor) {
		if t.caught = changes; t.lose {
			return t.Store.Commit(ctx, []durable.Change{{Key: "lost", If: durable.Always, Action: durable.Put}})
		}
		return durable.Outcome{}, errors.New("trapped")
	}
	return t.Store.Commit(ctx, changes)
}

func does(action record.Action, prefix string) func(durable.Change) bool {
	return func(c durable.Change) bool { return c.Action == action && strings.HasPrefix(c.Key, prefix) }
}

// spring fails unless the stale commit is refused.
func (t *trap) spring(ctx context.Context) error {
	if t.caught == nil {
		return errors.New("nothing was trapped")
	}
	if outcome, err := t.Store.Commit(ctx, t.caught); err != nil || len(outcome.Unmet) == 0 {
		return errors.Join(err, errors.New("a stale commit has landed"))
	}
	return nil
}

func (r rig) trapped(name string, setFor func(durable.Change) bool, work func(context.Context, *durable.Member, *trap) error) {
	r.Client(name, func(ctx context.Context, node *rpc.Node) error {
		t := &trap{Store: durable.StoreAt(node.Peer("store")), setFor: setFor}
		m, err := durable.Join(ctx, node, t, durable.Config{})
		if err != nil {
			return err
		}
		return work(ctx, m, t)
	})
}

// moody adds the first time that it is asked, and then refuses, with no change of state in between.
type moody struct {
	account
	asked *int
}

func (m moody) Add(ctx context.Context, amount int) (int, error) {
	if *m.asked++; *m.asked > 1 {
		return 0, testbank.ErrOverdrawn
	}
	return m.account.Add(ctx, amount)
}

func TestAStaleAttemptCannotFollowARefusal(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.trapped("a", does(durable.Put, "k/"), func(ctx context.Context, m *durable.Member, trap *trap) error {
			asked := 0
			durable.Serve(m, testbank.RegisterAccount, testbank.BalanceCodec(), func(_ string, b *testbank.Balance) testbank.Account {
				return moody{account{b}, &asked}
			})
			return errors.Join(want(0, testbank.ErrOverdrawn)(add(ctx, m, "x", 1)), trap.spring(ctx))
		})
	})
}

func TestAStaleAttemptCannotFollowTheSweepOfItsReceipts(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.trapped("a", does(durable.Put, "k/"), func(ctx context.Context, m *durable.Member, trap *trap) error {
			serveAccounts(m)
			err := loop.Sleep(ctx, 3*time.Second)
			// The state goes back to none, so only the lease tells the attempt from a new one.
			caller := r.Client("caller", func(ctx context.Context, node *rpc.Node) error {
				m := r.join(ctx, node)
				return errors.Join(want(1, nil)(add(ctx, m, "x", 1)), want(0, nil)(add(ctx, m, "x", -1)))
			})
			err = errors.Join(err, loop.Sleep(ctx, 5*time.Second))
			caller.Crash()
			err = errors.Join(err, loop.Sleep(ctx, 10*time.Second))
			left, _ := trap.List(ctx, "r/", "r0", 1)
			return errors.Join(err, want(0, nil)(len(left), nil), trap.spring(ctx))
		})
	})
}

func TestAStaleCallOfAFiberCannotFollowItsPruning(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.trapped("a", does(durable.Put, "k/"), func(ctx context.Context, m *durable.Member, trap *trap) error {
			serveAccounts(m)
			job := durable.Register(m, "job", numbers, numbers, func(ctx context.Context, _ number) (number, error) {
				return 0, errors.Join(want(1, nil)(add(ctx, m, "x", 1)), want(0, nil)(add(ctx, m, "x", -1)))
			})
			return errors.Join(job.Start(ctx, "x", 0), want[number](0, nil)(job.Await(ctx, "x")), want(1, nil)(job.Prune(ctx, 0)), trap.spring(ctx))
		})
	})
}

func TestAStaleEvictionCannotFollowARenewal(t *testing.T) {
	simulate(t, 1, func(r rig) {
		slow := r.member("slow", func(*durable.Member) {})
		r.trapped("a", does(durable.Delete, "m/"), func(ctx context.Context, _ *durable.Member, trap *trap) error {
			err := loop.Sleep(ctx, 3*time.Second)
			slow.Pause()
			r.Until(time.Minute, func() bool { return trap.caught != nil })
			slow.Resume()
			return errors.Join(err, loop.Sleep(ctx, 2*time.Second), trap.spring(ctx))
		})
	})
}

func TestAStaleRenewalCannotFollowAnEviction(t *testing.T) {
	simulate(t, 1, func(r rig) {
		renewals := &trap{}
		dying := r.Node("dying", nil)
		dying.Go(func(ctx context.Context, node *rpc.Node) error {
			renewals.Store = durable.StoreAt(node.Peer("store"))
			_, err := durable.Join(ctx, node, renewals, durable.Config{})
			return err
		})
		r.trapped("a", nil, func(ctx context.Context, _ *durable.Member, trap *trap) error {
			err := loop.Sleep(ctx, 3*time.Second)
			renewals.setFor = does(durable.Put, "m/")
			err = errors.Join(err, loop.Sleep(ctx, 2*time.Second))
			dying.Crash()
			trap.caught = renewals.caught
			return errors.Join(err, loop.Sleep(ctx, 10*time.Second), trap.spring(ctx))
		})
	})
}

func TestCallsGoOnAfterALostCommit(t *testing.T) {
	for earlier := range 2 { // calls, whose receipt is there again
		simulate(t, 1, func(r rig) {
			r.trapped("a", nil, func(ctx context.Context, m *durable.Member, trap *trap) (err error) {
				serveAccounts(m)
				for range earlier {
					_, err = add(ctx, m, "y", 7)
				}
				trap.setFor, trap.lose = does(durable.Put, "k/"), true
				return errors.Join(err, want(100, nil)(add(ctx, m, "x", 100)), want(1, nil)(add(ctx, m, "x", 1)))
			})
		})
	}
}

func TestAFiberDoesNotBuildOnALostCommit(t *testing.T) {
	for _, ends := range []bool{false, true} {
		simulate(t, 1, func(r rig) {
			r.trapped("a", does(durable.Put, "k/"), func(ctx context.Context, m *durable.Member, trap *trap) error {
				trap.lose = true
				serveAccounts(m)
				job := durable.Register(m, "job", numbers, numbers, func(ctx context.Context, _ number) (number, error) {
					if _, err := add(ctx, m, "x", 1); err != nil || ends {
						return 0, err
					}
					_, err := add(ctx, m, "y", 1)
					return 0, err
				})
				return errors.Join(job.Start(ctx, "x", 0), want[number](0, nil)(job.Await(ctx, "x")), want(1, nil)(add(ctx, m, "x", 0)))
			})
		})
	}
}
