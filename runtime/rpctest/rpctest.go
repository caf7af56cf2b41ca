// Package rpctest runs real nodes over memory, for tests. It opens no sockets,
// so it also works inside a testing/synctest bubble.
package rpctest

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"log/slog"
	"testing"

	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/memnet"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Serve puts each implementation on a node of its own, and returns them as a
// group, which all four stubs accept:
//
//	store := rpctest.Serve[Store](t, RegisterStore, rpc.OnLoop, fake)
//	item, err := NewStoreClient(store).Get(ctx, "k")
func Serve[S any](t testing.TB, register func(*rpc.Node, S, rpc.Mode, ...rpc.ServiceOption) *rpc.Export, mode rpc.Mode, implementations ...S) *rpc.Group {
	t.Helper()
	network := NewNetwork(t)
	addrs := make([]string, len(implementations))
	for i, implementation := range implementations {
		server := network.Node("")
		register(server, implementation, mode)
		addrs[i] = server.Addr()
	}
	return network.Node("").Group(addrs...)
}

// A Network connects the nodes of one test.
type Network struct {
	t      testing.TB
	memory memnet.Network
}

// NewNetwork returns a network whose nodes close when the test ends.
func NewNetwork(t testing.TB) *Network { return &Network{t: t} }

// Node returns a node that listens at its Addr and logs to the test. Its peers
// see it as having the given identity, or if that is empty, the root key.
func (n *Network) Node(identity string, options ...rpc.NodeOption) *rpc.Node {
	n.t.Helper()
	output := &output{to: n.t.Output()}
	inMemory := opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
		s.Log = slog.New(slog.NewTextHandler(output, nil))
		s.Transport = n.memory.Transport(&x509.Certificate{Subject: pkix.Name{CommonName: identity}})
		s.Identify = func(chain []*x509.Certificate) (export.Identity, error) {
			name := chain[0].Subject.CommonName
			return export.Identity{Name: name, SameKey: name == "" && identity == ""}, nil
		}
		return nil
	})
	node, err := rpc.NewNode(rpc.NewKey(), append([]rpc.NodeOption{*inMemory}, options...)...)
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(func() {
		node.Close()
		output.close()
	})
	if err := node.Listen(":0"); err != nil {
		n.t.Fatal(err)
	}
	return node
}
