package reflection_test

import (
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/memnet"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The gRPC bridge's callers enter as guests, and have proved no identity.
func TestGuestsGetNoReflection(t *testing.T) {
	node := must(rpc.NewNode(rpc.NewKey()))
	defer node.Close()
	testsvc.RegisterOther(node, testsvc.Funcs{}, rpc.Parallel)
	guest := opaque.Of(must((*engine.Node)(node).NewGuest("visitor", new(memnet.Network).Transport(), 1))[0])
	if _, err := testsvc.NewOtherClient(guest).Echo(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	for _, method := range must(reflection.Local(engine.Reflection)).Methods {
		for answer, err := range method.Call(t.Context(), guest, nil, nil) {
			if rpc.CodeOf(err) != rpc.Unimplemented {
				t.Errorf("%s answered %q, %v", method.Name, answer, err)
			}
		}
	}
}
