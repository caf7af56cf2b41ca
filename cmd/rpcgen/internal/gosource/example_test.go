package gosource_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource"
)

func ExampleLoad() {
	packages, err := gosource.Load(context.Background(), gosource.Config{}, "./testdata/accepted")
	if err != nil {
		log.Fatal(err)
	}
	for _, method := range packages[0].Files[0].Services[0].Methods {
		fmt.Println(method.GoName)
	}
	// Output:
	// Sum
	// Touch
	// Pipe
	// Ping
}
