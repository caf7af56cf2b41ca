package durable_test

import (
	"testing"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/storetest"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func serveStoreIn(t *testing.T, path string, node *rpc.Node) durable.Store {
	t.Helper()
	files, err := disk.Dir(path)
	if err != nil {
		t.Fatal(err)
	}
	store, err := durable.ServeStore(node, files)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestTheEmbeddedStoreConformsOverTheNetwork(t *testing.T) {
	storetest.Run(t, func(t *testing.T) durable.Store {
		path, network := t.TempDir(), rpctest.NewNetwork(t)
		server := network.Node("")
		serveStoreIn(t, path, server)
		return durable.StoreAt(network.Node("").Peer(server.Addr()))
	})
}
