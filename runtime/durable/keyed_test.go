package durable_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/testbank"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAKeyTakesOneCallAtATimeInEveryStyle(t *testing.T) {
	simulate(t, 5, func(r rig) {
		r.member("a", serveAccounts)
		r.Client("client", func(ctx context.Context, node *rpc.Node) error {
			m := r.join(ctx, node)
			futures := testbank.NewAccountFuture(m.Key("x"))
			_, err := loop.All(futures.Add(ctx, dawdles), futures.Add(ctx, dawdles), futures.Add(ctx, dawdles)).Await(ctx)
			err = errors.Join(err, testbank.NewAccountClient(m.Key("x")).Label(ctx, "four"), node.Flush(ctx))
			return errors.Join(err, want(3*dawdles+4, nil)(add(ctx, m, "x", 0)), want(0, nil)(add(ctx, m, "", 0)))
		})
	})
}

func TestACallThatFailsChangesNothing(t *testing.T) {
	simulate(t, 2, func(r rig) {
		r.member("a", serveAccounts)
		r.client("client", func(ctx context.Context, m *durable.Member) error {
			err := errors.Join(want(5, nil)(add(ctx, m, "x", 5)), want(0, testbank.ErrOverdrawn)(add(ctx, m, "x", -6)))
			_, panicked := add(ctx, m, "x", panics)
			_, long := add(ctx, m, strings.Repeat("k", 513), 1)
			for _, streamErr := range testbank.NewStatementClient(m.Key("x")).Lines(ctx) {
				err = errors.Join(err, wantCode(rpc.Unimplemented, streamErr))
			}
			return errors.Join(err, wantCode(rpc.Internal, panicked), wantCode(rpc.ResourceExhausted, long), want(true, nil)(rpc.NotExecuted(long), nil), want(5, nil)(add(ctx, m, "x", 0)))
		})
	})
}

func TestACallSaysWhatItWaitedFor(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.client("client", func(ctx context.Context, m *durable.Member) error {
			if _, err := add(ctx, m, "x", 1); !rpc.NotExecuted(err) || !strings.Contains(err.Error(), "no member serves") {
				return fmt.Errorf("with no server: %w", err)
			}
			serveAccounts(m)
			err := want(1, nil)(add(ctx, m, "x", 1))
			r.store.Crash()
			limited, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			if _, err := add(limited, m, "x", 0); rpc.CodeOf(err) != rpc.DeadlineExceeded || !strings.Contains(err.Error(), "the store") {
				return fmt.Errorf("with no store: %w", err)
			}
			r.store.Restart()
			return errors.Join(err, want(2, nil)(add(ctx, m, "x", 1)))
		})
	})
}

func TestKeysLeaveMemoryAndMove(t *testing.T) {
	simulate(t, 3, func(r rig) {
		activations := map[string]int{}
		member := func(name string) *sim.Node {
			return r.member(name, func(m *durable.Member) {
				durable.Serve(m, testbank.RegisterAccount, testbank.BalanceCodec(), func(_ string, b *testbank.Balance) testbank.Account {
					activations[name]++
					return account{b}
				})
			})
		}
		a := member("a")
		r.Client("client", func(ctx context.Context, node *rpc.Node) error {
			m, round := r.join(ctx, node), 0
			addToAll := func(within time.Duration) (err error) {
				round++
				for key := range 20 {
					began := time.Now()
					if err = errors.Join(err, want(round, nil)(add(ctx, m, fmt.Sprint(key), 1))); time.Since(began) > within {
						return fmt.Errorf("in round %d, a call took %v", round, time.Since(began))
					}
				}
				return err
			}
			err := errors.Join(addToAll(2*time.Second), addToAll(time.Second), want(20, nil)(activations["a"], nil))
			err = errors.Join(err, loop.Sleep(ctx, 61*time.Second), addToAll(time.Second), want(40, nil)(activations["a"], nil))
			b := member("b")
			member("c")
			if err = errors.Join(err, loop.Sleep(ctx, time.Second), addToAll(time.Second)); min(activations["b"], activations["c"]) == 0 || activations["a"] != 40 {
				return fmt.Errorf("after two joined: %v", activations)
			}
			a.Go(func(ctx context.Context, node *rpc.Node) error {
				return loop.Blocking(func() error { return node.Shutdown(context.WithoutCancel(ctx)) })
			})
			err = errors.Join(err, addToAll(500*time.Millisecond), addToAll(500*time.Millisecond))
			b.Crash()
			// Only the client has receipts, in one slot.
			return errors.Join(err, addToAll(7*time.Second), want(1, nil)(records(ctx, node, "r/"), nil))
		})
	})
}

func TestJoinRefusesANewerFormatAndAnAddressThatNobodyCanDial(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.Client("client", func(ctx context.Context, node *rpc.Node) error {
			store := durable.StoreAt(node.Peer("store"))
			_, err := store.Commit(ctx, []durable.Change{{Key: "format", Action: durable.Put, Value: []byte("2")}})
			if _, refusal := durable.Join(ctx, node, store, durable.Config{}); !strings.Contains(fmt.Sprint(refusal), `have format "2"`) {
				return fmt.Errorf("with another format: %w", refusal)
			}
			if _, refusal := durable.Join(ctx, node, store, durable.Config{Lease: 5}); !strings.Contains(fmt.Sprint(refusal), "5ns") {
				return fmt.Errorf("with a lease that lacks its unit: %w", refusal)
			}
			everywhere, _ := rpc.NewNode(rpc.NewKey(), rpc.Advertise("0.0.0.0:7001"))
			if _, refusal := durable.Join(ctx, everywhere, store, durable.Config{}); !strings.Contains(fmt.Sprint(refusal), "rpc.Advertise") {
				return fmt.Errorf("with no address: %w", refusal)
			}
			return err
		})
	}, sim.Recheck(0))
}

func TestACallWithoutADeadlineEndsThoughTheMemberNeverHadALease(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.client("client", func(ctx context.Context, m *durable.Member) error {
			r.store.Crash()
			_, err := add(ctx, m, "x", 1)
			return errors.Join(wantCode(rpc.DeadlineExceeded, err), want(true, nil)(rpc.NotExecuted(err), nil))
		})
	})
}

func TestServeRefusesAStream(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.client("a", func(_ context.Context, m *durable.Member) (err error) {
			defer func() {
				err = want(true, nil)(strings.Contains(fmt.Sprint(recover()), "method Lines has a stream"), nil)
			}()
			durable.Serve(m, testbank.RegisterStatement, numbers, func(string, *number) testbank.Statement { return nil })
			return nil
		})
	})
}

func TestTheNodesInterceptorsGuardEvenItsOwnKeys(t *testing.T) {
	guard := rpc.InterceptIncoming(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		if rpc.RequestMetadata(ctx).Get("token") != "right" {
			return nil, nil, rpc.Errorf(rpc.PermissionDenied, "wrong token")
		}
		return ctx, nil, nil
	})
	simulate(t, 1, func(r rig) {
		r.Node("a", func(n *sim.Node) { n.RPC(guard) }).Go(func(ctx context.Context, node *rpc.Node) error {
			m := r.join(ctx, node)
			serveAccounts(m)
			_, refused := add(ctx, m, "x", 1)
			return errors.Join(wantCode(rpc.PermissionDenied, refused), want(true, nil)(rpc.NotExecuted(refused), nil),
				want(2, nil)(add(rpc.WithMetadata(ctx, "token", "right"), m, "x", 2)))
		})
	})
}

// An echo calls its own key.
type echo struct {
	account
	self testbank.Account
}

func (e echo) Add(ctx context.Context, amount int) (int, error) { return e.self.Add(ctx, amount) }

func TestAMethodCannotCallItsOwnKey(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.client("a", func(ctx context.Context, m *durable.Member) error {
			durable.Serve(m, testbank.RegisterAccount, testbank.BalanceCodec(), func(key string, b *testbank.Balance) testbank.Account {
				return echo{account{b}, testbank.NewAccountClient(m.Key(key))}
			})
			_, err := add(ctx, m, "x", 1)
			return wantCode(rpc.FailedPrecondition, err)
		})
	})
}

func TestTheNodesRulesSeeAKeyedMethodAndItsCaller(t *testing.T) {
	guard := rpc.InterceptIncoming(func(ctx context.Context, call rpc.CallInfo) (context.Context, func(error), error) {
		if call.Method == "Add" && call.Peer.Identity() != "teller" {
			return nil, nil, rpc.Errorf(rpc.PermissionDenied, "only for the teller")
		}
		return ctx, nil, nil
	})
	validate := rpc.InspectIncoming(func(_ context.Context, call rpc.CallInfo) rpc.Inspection {
		return rpc.Inspection{Request: func(request any) error {
			if call.Method == "Add" && fmt.Sprint(request) == "{13}" {
				return rpc.Errorf(rpc.InvalidArgument, "unlucky")
			}
			return nil
		}}
	})
	simulate(t, 1, func(r rig) {
		r.Node("owner", func(n *sim.Node) { serveAccounts(r.join(context.Background(), n.RPC(guard, validate))) })
		r.client("stranger", func(ctx context.Context, m *durable.Member) error {
			_, err := add(ctx, m, "x", 1)
			return wantCode(rpc.PermissionDenied, err)
		})
		r.client("teller", func(ctx context.Context, m *durable.Member) error {
			_, err := add(ctx, m, "x", 13)
			return errors.Join(wantCode(rpc.InvalidArgument, err), want(2, nil)(add(ctx, m, "x", 2)))
		})
	})
}
