package cluster_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/internal/mail"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func TestANodeJoinsWhileTheLoopOfAServiceIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := rpctest.NewNetwork(t).Node("")
		stuck, release := loop.New(loop.Logger(node.Logger())), make(chan struct{})
		defer stuck.Close()
		defer close(release)
		mail.RegisterInbox(node, handler{}, rpc.On(stuck))
		stuck.Go(func(context.Context) { <-release })
		time.Sleep(10 * time.Second)
		if node.Ready() {
			t.Fatal("the node is ready")
		}
		if _, err := cluster.Join(t.Context(), node, "test", cluster.Fixed(node.Addr())); err != nil {
			t.Error(err)
		}
	})
}
