package main

import (
	"context"
	"os"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/contrib/postgres"
	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// embedded is the option for the embedded store, in place of PostgreSQL.
const embedded = "embedded"

func listen(j rig.Job) *rpc.Node {
	node := echo.NewNode(j)
	rig.Check(node.Listen(j.AnyPort()))
	return node
}

// newStore returns an empty store. The node serves it if it is embedded.
func newStore(j rig.Job, node *rpc.Node) durable.Store {
	if j.Entry.Has(embedded) {
		// The folder is removed with the secrets.
		return rig.Must(durable.ServeStore(node, rig.Must(disk.Dir(rig.Must(os.MkdirTemp(j.Secrets, "store"))))))
	}
	emptyDatabase()
	return openStore(j, node)
}

// openStore returns the store that the job's server has made.
func openStore(j rig.Job, node *rpc.Node) durable.Store {
	if j.Entry.Has(embedded) {
		return durable.StoreAt(node.Peer(j.Addr))
	}
	return rig.Must(postgres.Connect(context.Background(), configOf(j.Entry)))
}

func join(node *rpc.Node, store durable.Store, config durable.Config) *durable.Member {
	return rig.Must(durable.Join(context.Background(), node, store, config))
}
