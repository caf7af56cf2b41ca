package predeclared_test

import (
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/wire/predeclared"
)

func ExampleIsNil() {
	var done func()
	fmt.Println(predeclared.IsNil(done), predeclared.IsNil(new(int)))
	// Output: true false
}
