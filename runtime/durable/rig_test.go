package durable_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/testbank"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

type number = testbank.Number

var numbers = testbank.NumberCodec()

// These amounts make Add misbehave, after it has changed the state.
const panics, dawdles = 13_000, 1000

type account struct{ *testbank.Balance }

func (a account) Add(ctx context.Context, amount int) (int, error) {
	before := a.Amount
	switch a.Amount += amount; {
	case amount == panics:
		panic("unlucky")
	case amount == dawdles:
		_ = loop.Sleep(ctx, 50*time.Millisecond)
		a.Amount = before + amount
	case a.Amount < 0:
		return 0, fmt.Errorf("%w by %d", testbank.ErrOverdrawn, -a.Amount)
	}
	return a.Amount, nil
}

func (a account) Label(_ context.Context, text string) error {
	a.Balance.Label = text
	a.Amount += len(text)
	return nil
}

func serveAccounts(m *durable.Member) {
	durable.Serve(m, testbank.RegisterAccount, testbank.BalanceCodec(), func(_ string, b *testbank.Balance) testbank.Account { return account{b} })
}

func add(ctx context.Context, m *durable.Member, key string, amount int) (int, error) {
	return testbank.NewAccountClient(m.Key(key)).Add(ctx, amount)
}

// A rig is a simulated application with its store on a node of its own.
type rig struct {
	*sim.World
	store  *sim.Node
	unruly bool
}

func simulate(t *testing.T, seeds int, body func(rig), options ...sim.Option) {
	t.Helper()
	sim.Run(t, func(w *sim.World) {
		body(rig{World: w, store: w.Node("store", func(n *sim.Node) {
			// A disk that fails as the store opens is tried again, as a supervisor would.
			for {
				if _, err := durable.ServeStore(n.RPC(), n.Disk()); err == nil {
					return
				}
				w.Sleep(time.Second)
			}
		})})
	}, append(options, sim.Seeds(seeds))...)
}

func (r rig) join(ctx context.Context, node *rpc.Node) *durable.Member {
	store := durable.StoreAt(node.Peer("store"))
	if r.unruly {
		store = &unruly{Store: store, world: r.World, node: node, until: time.Now().Add(20 * time.Second), blind: r.Seed()%2 == 0}
	}
	m, err := durable.Join(ctx, node, store, durable.Config{})
	if err != nil {
		r.Fatalf("%v", err)
	}
	return m
}

func (r rig) member(name string, setUp func(*durable.Member)) *sim.Node {
	return r.Node(name, func(n *sim.Node) { setUp(r.join(context.Background(), n.RPC())) })
}

func (r rig) client(name string, work func(context.Context, *durable.Member) error) {
	r.Client(name, func(ctx context.Context, node *rpc.Node) error { return work(ctx, r.join(ctx, node)) })
}

// want returns a check of a result and its error.
func want[T comparable](wanted T, wantedErr error) func(T, error) error {
	return func(got T, err error) error {
		if got != wanted || !errors.Is(err, wantedErr) {
			return fmt.Errorf("got %v and %v, want %v and %v", got, err, wanted, wantedErr) //nolint:errorlint // either may be nil
		}
		return nil
	}
}

func wantCode(code rpc.Code, err error) error {
	if rpc.CodeOf(err) != code {
		return fmt.Errorf("got %v, want %v", err, code) //nolint:errorlint // it may be nil
	}
	return nil
}

// records counts those of the store that start with prefix.
func records(ctx context.Context, node *rpc.Node, prefix string) int {
	found, _ := durable.StoreAt(node.Peer("store")).List(ctx, prefix, prefix+"\xff", 10_000)
	return len(found)
}
