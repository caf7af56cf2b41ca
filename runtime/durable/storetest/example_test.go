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

// Each check gets an embedded store in a new folder.
func ExampleRun() {
	storetest.Run(t, func(t *testing.T) durable.Store {
		files, err := disk.Dir(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		store, err := durable.ServeStore(rpctest.NewNetwork(t).Node(""), files)
		if err != nil {
			t.Fatal(err)
		}
		return store
	})
}
