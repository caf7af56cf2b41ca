package durable

import (
	"context"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/lsm"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// ServeStore opens the embedded store in files, or makes one there, and serves it until node closes.
// The result is for use on that node, and works while it shuts down. Other nodes use [StoreAt].
//
// It fails if another store has the folder open, or if the files are damaged or of a newer format.
// While the disk is full or failing, calls fail with Unavailable, and the store recovers when the disk does.
func ServeStore(node *rpc.Node, files disk.FS, options ...rpc.ServiceOption) (Store, error) {
	store, err := lsm.Open(files, lsm.Options{LogSize: 4 << 20, BlockSize: 4 << 10, Logger: node.Logger()})
	if err != nil {
		return nil, fmt.Errorf("opening the store: %w", err)
	}
	node.Go(store.Run, loop.Name("durable store"))
	record.RegisterStore(node, store, rpc.Parallel, options...)
	return store, nil
}

// StoreAt returns the store that target serves with [ServeStore].
func StoreAt(target rpc.Target) Store { return remoteStore{record.NewStoreClient(target)} }

type remoteStore struct{ Store }

// Commit refuses what is over the limits without sending it.
func (s remoteStore) Commit(ctx context.Context, changes []Change) (Outcome, error) {
	if err := Validate(changes); err != nil {
		return Outcome{}, err
	}
	return s.Store.Commit(ctx, changes)
}
