//go:build tools

package main

// The command does not link the runtime. But `go get -tool` and `go mod vendor`
// follow imports under any tag, so these fetch what generated code will need,
// and it compiles without a `go mod tidy`.
import (
	_ "github.com/rpcgen/rpcgen/runtime/stub"
	_ "github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)
