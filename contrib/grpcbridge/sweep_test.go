package grpcbridge

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestIdleClientsAreForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, err := rpc.NewNode(rpc.NewKey())
		if err != nil {
			t.Fatal(err)
		}
		defer node.Close()
		table := &clients{node: (*engine.Node)(node)}
		busy := table.enter(clientKey{addr: "busy"})
		for i := range 3 * manyClients {
			table.leave(table.enter(clientKey{addr: strconv.Itoa(i)}))
		}
		if got := table.node.Usage().Connections; got > manyClients {
			t.Errorf("%d clients are remembered", got)
		}
		time.Sleep(2*idlePeriod + time.Second)
		if got := table.node.Usage().Connections; got != 1 || busy.Ended() {
			t.Errorf("%d clients are remembered, want only the busy one", got)
		}
		table.leave(busy)
		time.Sleep(2 * idlePeriod)
		if !busy.Ended() {
			t.Error("the last client is remembered")
		}
	})
}
