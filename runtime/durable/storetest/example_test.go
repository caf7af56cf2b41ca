package storetest_test

import (
	"testing"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/durable/storetest"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// t stands for the test's own, which an example does not get.
var t *testing.T

func TestExample(own *testing.T) {
	t = own
	ExampleRun()
}

// Each check gets an embedded store in a new folder, and calls it from another node.
func ExampleRun() {
	storetest.Run(t, func(t *testing.T) durable.Store {
		files, err := disk.Dir(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		network := rpctest.NewNetwork(t)
		server := network.Node("")
		if _, err := durable.ServeStore(server, files); err != nil {
			t.Fatal(err)
		}
		return durable.StoreAt(network.Node("").Peer(server.Addr()))
	})
}
