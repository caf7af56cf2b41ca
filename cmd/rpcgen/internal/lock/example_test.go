package lock_test

import (
	"fmt"
	"strings"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/lock"
)

func ExampleCompare() {
	const released = `// rpcgen: lock=1
syntax = "proto2";
package shop;
// rpcgen: message=Order body=Order
message Order {
  optional int64 cents = 1;
}`
	proposed := strings.Replace(released, "int64", "double", 1)

	err := lock.Compare(
		&lock.File{Name: "shop.rpc.proto", Data: []byte(released)},
		&lock.File{Name: "shop.rpc.proto", Data: []byte(proposed)},
	)
	cause, _, _ := strings.Cut(err.Error(), ";")
	fmt.Println(cause)
	// Output:
	// shop.rpc.proto:6:19: breaking change: field Order.cents is int64 in the earlier lock and float64 now
}
