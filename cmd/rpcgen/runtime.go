//go:build tools

package main

// Generated code imports these packages. `go get -tool` and `go mod vendor` follow
// imports under any build tag, so they fetch all that generated code needs, whatever
// the command itself links, and that code compiles without a `go mod tidy`.
import (
	_ "github.com/rpcgen/rpcgen/runtime/stub"
	_ "github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)
