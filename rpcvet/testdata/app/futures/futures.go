package futures

import (
	"context"
	"fmt"

	"example.com/app/api"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func Dropped(ctx context.Context, store *api.StoreFuture, keys []string) int {
	store.Get(ctx, "a")          // want `^nobody awaits the future of api.StoreFuture.Get`
	_ = store.Get(ctx, "b")      // want `nobody awaits`
	polled := store.Get(ctx, "") // want `nobody awaits`
	polled.Ready()
	replaced := store.Get(ctx, "c") // want `nobody awaits`
	replaced = store.Get(ctx, "d")
	loop.All(replaced)                              // want `loop.All`
	start(ctx, store)                               // want `futures.start`
	defer store.Get(ctx, "")                        // want `nobody awaits`
	fmt.Println(store.Get(ctx, ""))                 // want `nobody awaits`
	if _, err := tryStart(ctx, store); err != nil { // want `futures.tryStart`
		return 0
	}
	var all []*rpc.Future[string]
	byKey := map[string]*rpc.Future[string]{}
	for _, key := range keys {
		all = append(all, store.Get(ctx, key)) // want `nobody awaits`
		byKey[key] = store.Get(ctx, key)       // want `nobody awaits`
	}
	return len(all) + len(byKey)
}

func start(ctx context.Context, store *api.StoreFuture) *rpc.Future[string] {
	return store.Get(ctx, "")
}

func tryStart(ctx context.Context, store *api.StoreFuture) (*rpc.Future[string], error) {
	return store.Get(ctx, ""), ctx.Err()
}

type holder struct{ pending *rpc.Future[string] }

func Kept(ctx context.Context, store *api.StoreFuture, h *holder, out chan *rpc.Future[string], keys []string) {
	h.pending = store.Get(ctx, "")
	out <- store.Get(ctx, "")
	if started, err := tryStart(ctx, store); err == nil {
		started.Await(ctx)
	}
	captured := store.Get(ctx, "")
	go func() { captured.Await(ctx) }()
	loop.Then(store.Get(ctx, ""), func(string) (int, error) { return 0, nil })
	all := make([]*rpc.Future[string], len(keys))
	byKey := map[string]*rpc.Future[string]{}
	for i, key := range keys {
		all[i], byKey[key] = store.Get(ctx, key), store.Get(ctx, key)
	}
	loop.All(all...).Await(ctx)
	for _, future := range byKey {
		future.Await(ctx)
	}
	store.Get(ctx, "warm") //rpcvet:ignore only the server's cache matters
}
