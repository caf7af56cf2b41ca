package rpctest_test

import (
	"context"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// t stands for the test's own, which an example does not get.
var t *testing.T

func TestExamples(own *testing.T) {
	t = own
	ExampleServe()
}

// Two fakes stand behind a broadcast, and one of them fails.
func ExampleServe() {
	healthy := testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) { return []byte("fine"), nil }}
	broken := testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) {
		return nil, rpc.Errorf(rpc.DataLoss, "the disk is gone")
	}}
	group := rpctest.Serve[testsvc.Probe](t, testsvc.RegisterProbe, rpc.OnLoop, broken, healthy)

	reply, err := testsvc.NewProbeBroadcast(group).Echo(t.Context(), nil).First(t.Context())
	if err != nil || string(reply.Value) != "fine" {
		t.Errorf("got %q, %v", reply.Value, err)
	}
}
