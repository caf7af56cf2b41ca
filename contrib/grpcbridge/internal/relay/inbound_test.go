package relay

import (
	"testing"

	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/memnet"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// The gRPC bridge's callers have proved no identity.
func TestCallersGetNoReflection(t *testing.T) {
	node := must(rpc.NewNode(rpc.NewKey()))
	defer node.Close()
	testsvc.RegisterOther(node, testsvc.Funcs{}, rpc.Parallel)
	caller := opaque.Of(must(NewCallers((*engine.Node)(node), "visitor", new(memnet.Network).Transport(), 1))[0])
	if _, err := testsvc.NewOtherClient(caller).Echo(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	for _, method := range must(reflection.Local(catalog.Reflection)).Methods {
		for answer, err := range method.Call(t.Context(), caller, nil, nil) {
			if rpc.CodeOf(err) != rpc.Unimplemented {
				t.Errorf("%s answered %q, %v", method.Name, answer, err)
			}
		}
	}
}
