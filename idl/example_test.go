package idl_test

import (
	"fmt"

	"github.com/rpcgen/rpcgen/idl"
)

func ExampleService_Stubs() {
	for _, name := range []string{"Store", "cache"} {
		stubs := (&idl.Service{GoName: name}).Stubs()
		fmt.Println(stubs.Client, stubs.NewClient, stubs.Register)
	}
	// Output:
	// StoreClient NewStoreClient RegisterStore
	// cacheClient newCacheClient registerCache
}
