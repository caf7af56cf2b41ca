package rpc_test

import (
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func ExampleKey_Issue() {
	cluster := rpc.NewKey()
	worker, err := cluster.Issue("worker-7")
	if err != nil {
		log.Fatal(err)
	}
	_, err = worker.Issue("master")
	fmt.Println(err)
	// Output: the key for "worker-7" cannot issue others: only the cluster key can
}
