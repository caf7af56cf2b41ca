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

// before returns an interceptor of one method.
func before(method string, f func(context.Context) error) rpc.NodeOption {
	return rpc.InterceptIncoming(func(ctx context.Context, call rpc.CallInfo) (context.Context, func(error), error) {
		if call.Method != method {
			return ctx, nil, nil
		}
		return ctx, nil, f(ctx)
	})
}

// rejectResponse returns an inspector that rejects the first response of a method.
func rejectResponse(method string, code rpc.Code) rpc.NodeOption {
	rejected := false
	return rpc.InspectIncoming(func(_ context.Context, call rpc.CallInfo) rpc.Inspection {
		return rpc.Inspection{Response: func(any) error {
			if call.Method != method || rejected {
				return nil
			}
			rejected = true
			return rpc.Errorf(code, "rejected")
		}}
	})
}

func (r rig) owner(options ...rpc.NodeOption) *sim.Node {
	return r.Node("owner", func(n *sim.Node) { serveAccounts(r.join(context.Background(), n.RPC(options...))) })
}

func depositor(m *durable.Member) fiber {
	return durable.Register(m, "job", numbers, numbers, func(ctx context.Context, n number) (number, error) {
		balance, err := add(ctx, m, "x", int(n))
		return number(balance), err
	})
}

func TestAFiberDoesNotRecordAnInterceptorsRefusal(t *testing.T) {
	for _, method := range []string{"Call", "Add"} {
		for _, code := range []rpc.Code{rpc.ResourceExhausted, rpc.Unavailable, rpc.PermissionDenied} {
			simulate(t, 1, func(r rig) {
				refusals := 0
				r.owner(before(method, func(context.Context) error {
					if refusals++; refusals > 3 {
						return nil
					}
					return rpc.Errorf(code, "not now")
				}))
				r.client("client", func(ctx context.Context, m *durable.Member) error {
					job := depositor(m)
					if err := job.Start(ctx, "x", 5); err != nil || code == rpc.PermissionDenied {
						return errors.Join(err, want[number](0, durable.ErrStopped)(job.Await(ctx, "x")))
					}
					return errors.Join(want[number](5, nil)(job.Await(ctx, "x")), want(5, nil)(add(ctx, m, "x", 0)))
				})
			})
		}
	}
}

// A forwarder passes on the error of a call that was not executed.
type forwarder struct {
	account
	next testbank.Account
}

func (f forwarder) Add(ctx context.Context, amount int) (int, error) { return f.next.Add(ctx, amount) }

func TestAMethodsErrorIsNotTakenForARefusal(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.client("a", func(ctx context.Context, m *durable.Member) error {
			durable.Serve(m, testbank.RegisterAccount, testbank.BalanceCodec(), func(_ string, b *testbank.Balance) testbank.Account {
				return forwarder{account{b}, testbank.NewAccountClient(m.Key(strings.Repeat("k", 513)))}
			})
			job := depositor(m)
			err := job.Start(ctx, "x", 1)
			_, outcome := job.Await(ctx, "x")
			return errors.Join(err, wantCode(rpc.ResourceExhausted, outcome))
		})
	})
}

func TestTheOutcomeOfARejectedCallAgreesWithTheState(t *testing.T) {
	for name, c := range map[string]struct {
		options func() []rpc.NodeOption
		code    rpc.Code
		balance int
	}{
		"the method's response": {func() []rpc.NodeOption { return []rpc.NodeOption{rejectResponse("Add", rpc.Aborted)} }, rpc.Aborted, 0},
		"the member's reply":    {func() []rpc.NodeOption { return []rpc.NodeOption{rejectResponse("Call", rpc.Aborted)} }, rpc.OK, 5},
		"a retry": {func() []rpc.NodeOption {
			calls := 0
			return []rpc.NodeOption{rejectResponse("Call", rpc.Unavailable), before("Call", func(context.Context) error {
				if calls++; calls == 2 {
					return rpc.Errorf(rpc.ResourceExhausted, "not now")
				}
				return nil
			})}
		}, rpc.OK, 5},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(r rig) {
				r.owner(c.options()...)
				r.client("client", func(ctx context.Context, m *durable.Member) error {
					_, err := add(ctx, m, "x", 5)
					return errors.Join(wantCode(c.code, err), want(c.balance+1, nil)(add(ctx, m, "x", 1)))
				})
			})
		})
	}
}

func TestAnInterceptorThatWaitsHoldsUpNoOtherKey(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.owner(before("Label", func(ctx context.Context) error { return loop.Sleep(ctx, 30*time.Second) }))
		r.client("slow", func(ctx context.Context, m *durable.Member) error {
			return testbank.NewAccountClient(m.Key("x")).Label(ctx, "slow")
		})
		r.client("quick", func(ctx context.Context, m *durable.Member) error {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			return errors.Join(loop.Sleep(ctx, 5*time.Second), want(1, nil)(add(ctx, m, "y", 1)))
		})
	})
}

func TestAMemberThatCannotCallItselfSaysSo(t *testing.T) {
	simulate(t, 1, func(r rig) {
		r.Node("hidden", func(n *sim.Node) { n.RPC(rpc.Advertise("hidden:9")) }).Go(func(ctx context.Context, node *rpc.Node) error {
			_, err := durable.Join(ctx, node, durable.StoreAt(node.Peer("store")), durable.Config{})
			return want(true, nil)(strings.Contains(fmt.Sprint(err), "dial itself at hidden:9"), nil)
		})
		r.Client("unlisted", func(ctx context.Context, node *rpc.Node) error {
			m := must(durable.Join(ctx, node, durable.StoreAt(node.Peer("store")), durable.Config{Options: []rpc.ServiceOption{rpc.Allow("admin")}}))
			serveAccounts(m)
			_, err := add(ctx, m, "x", 1)
			return wantCode(rpc.PermissionDenied, err)
		})
	})
}
