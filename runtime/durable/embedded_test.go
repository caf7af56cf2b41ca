package durable_test

import (
	"context"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func serveStoreIn(t *testing.T, path string, node *rpc.Node) durable.Store {
	t.Helper()
	files, err := disk.Dir(path)
	if err != nil {
		t.Fatal(err)
	}
	store, err := durable.ServeStore(node, files)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestTheEmbeddedStoreWorksDuringShutdownAndThenFreesItsFolder(t *testing.T) {
	path, network := t.TempDir(), rpctest.NewNetwork(t)
	files, err := disk.Dir(path)
	if err != nil {
		t.Fatal(err)
	}
	node, entered := network.Node(""), make(chan struct{})
	var store durable.Store
	// This call holds up the shutdown, and reaches the store only once that has begun.
	store, err = durable.ServeStore(node, files, rpc.Intercept(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		draining, cancel := node.UntilDraining(ctx)
		defer cancel()
		close(entered)
		<-draining.Done()
		return ctx, nil, node.Do(ctx, func(ctx context.Context) error {
			_, err := store.Commit(ctx, []durable.Change{{Key: "k", Action: durable.Put}})
			return err
		})
	}))
	if err != nil {
		t.Fatal(err)
	}
	remote := durable.StoreAt(network.Node("").Peer(node.Addr()))
	var call sync.WaitGroup
	call.Go(func() {
		if _, err := remote.List(t.Context(), "", "z", 1); err != nil {
			t.Error(err)
		}
	})
	<-entered
	if err := node.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
	call.Wait()
	if records, err := serveStoreIn(t, path, network.Node("")).List(t.Context(), "", "z", 1); len(records) != 1 {
		t.Errorf("the next store has %v, %v", records, err)
	}
}
