package store

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// A testCluster is three replicas whose failures the test chooses.
type testCluster struct {
	*Client
	t       *testing.T
	peers   []*rpc.Peer
	exports []*rpc.Export
}

func withCluster(t *testing.T, test func(context.Context, *testCluster)) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		c := &testCluster{t: t}
		var addrs []string
		for range 3 {
			node := network.Node("")
			c.exports = append(c.exports, RegisterReplica(node, Memory{}, rpc.OnLoop))
			addrs = append(addrs, node.Addr())
		}
		group := network.Node("").Group(addrs...)
		c.Client, c.peers = NewClient(group), group.Peers()
		test(t.Context(), c)
	})
}

// without makes these replicas refuse calls, and the others take them.
func (c *testCluster) without(down ...int) *testCluster {
	synctest.Wait()
	for _, export := range c.exports {
		export.Restore()
	}
	for _, i := range down {
		c.exports[i].Withdraw()
	}
	return c
}

// plant leaves an item on one replica, as a writer that crashed halfway does.
func (c *testCluster) plant(replica int, item Item) {
	if err := NewReplicaClient(c.peers[replica]).Write(c.t.Context(), "k", item); err != nil {
		c.t.Fatal(err)
	}
}

func (c *testCluster) expect(want string) {
	c.t.Helper()
	if got, err := c.Get(c.t.Context(), "k"); got != want || err != nil {
		c.t.Errorf("Get = %q, %v; want %q", got, err, want)
	}
}

func TestEveryMajoritySeesTheLastPut(t *testing.T) {
	withCluster(t, func(ctx context.Context, c *testCluster) {
		if _, err := c.Get(ctx, "k"); !errors.Is(err, ErrNotFound) {
			c.t.Errorf("Get of a new key: %v", err)
		}
		for i, value := range []string{"c", "b", "a", ""} {
			if err := c.without(i%3).Put(ctx, "k", value); err != nil {
				c.t.Fatal(err)
			}
			c.without((i + 1) % 3).expect(value)
		}
	})
}

func TestAValueOnceReadStays(t *testing.T) {
	withCluster(t, func(_ context.Context, c *testCluster) {
		c.plant(0, Item{1, "half written"})
		c.without(2).expect("half written")
		c.without(0).expect("half written")
	})
}

func TestRacingWritersAreOrderedAlikeEverywhere(t *testing.T) {
	withCluster(t, func(_ context.Context, c *testCluster) {
		c.plant(0, Item{1, "a"})
		c.plant(1, Item{1, "b"})
		c.plant(1, Item{1, "a"})
		c.plant(2, Item{1, "a"})
		for _, down := range []int{2, 1, 0} {
			c.without(down).expect("b")
		}
	})
}

func TestAMinorityDoesNotAnswer(t *testing.T) {
	withCluster(t, func(ctx context.Context, c *testCluster) {
		if err := c.without(0, 1).Put(ctx, "k", "v"); rpc.CodeOf(err) != rpc.Unavailable {
			c.t.Errorf("Put: %v, want Unavailable", err)
		}
		if _, err := c.Get(ctx, "k"); rpc.CodeOf(err) != rpc.Unavailable {
			c.t.Errorf("Get: %v, want Unavailable", err)
		}
	})
}
