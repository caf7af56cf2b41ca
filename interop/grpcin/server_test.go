package grpcin

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// serve returns the address of a bridge to the service that register returns.
func serve(t *testing.T, register func(*rpc.Node) *rpc.Export) string {
	t.Helper()
	node, err := rpc.NewNode(rpc.NewKey())
	must(t, err)
	t.Cleanup(func() { node.Close() })
	handler, err := grpcbridge.NewHandler(node, []*rpc.Export{register(node)})
	must(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
