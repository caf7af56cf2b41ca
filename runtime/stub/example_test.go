package stub_test

import (
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/stub"
)

// A method that returns only an error has an empty response, which its generated stubs hide.
func ExampleErrorCallback() {
	done := stub.ErrorCallback(func(err error) { fmt.Println("async:", err) })
	done(struct{}{}, errors.New("the disk is full"))

	fmt.Println("sync:", stub.ErrorOnly(struct{}{}, nil))
	// Output:
	// async: the disk is full
	// sync: <nil>
}
