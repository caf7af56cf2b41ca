//go:build unix

package main

import (
	"context"
	"iter"
	"os"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/testdata/golden/shop"
)

type endlessShop struct {
	shop.Shop
	ended chan struct{}
}

func (s endlessShop) List(context.Context, string) iter.Seq2[*shop.Item, error] {
	return func(yield func(*shop.Item, error) bool) {
		defer close(s.ended)
		for yield(&shop.Item{}, nil) {
			continue
		}
	}
}

// Over QUIC, a node that is not told waits for the connection to fall silent.
func TestAClosedPipeEndsTheCall(t *testing.T) {
	c := newCluster(t)
	node, impl := c.node(c.key), endlessShop{ended: make(chan struct{})}
	shop.RegisterShop(node, impl, rpc.Parallel)
	self, err := os.Executable()
	c.must(err)
	const script = `{ "$0" call -quic "$1" Shop/List {}; echo $? >&2; } | head -n 1 >/dev/null`
	if got := c.run(0, "sh", "-c", script, self, node.Addr()); got != "141\n" {
		t.Errorf("want only the exit code 141, got %q", got)
	}
	select {
	case <-impl.ended:
	case <-time.After(5 * time.Second):
		t.Error("the handler still runs")
	}
}
