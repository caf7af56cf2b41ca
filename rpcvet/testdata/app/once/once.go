package once

import (
	"context"
	"sync"

	"golang.org/x/sync/singleflight"

	"example.com/app/api"
	"example.com/app/background"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var origin *api.StoreClient

var global = sync.OnceValues(func() (string, error) { return origin.Get(context.Background(), "") })

type cache struct {
	once    sync.Once
	locker  sync.Locker
	flights singleflight.Group
	lazy    background.Lazy[int]
	warm    func()
	size    func() int
}

func (c *cache) fetch(ctx context.Context) int {
	origin.Get(ctx, "")
	return 0
}

func (c *cache) refresh() { loop.Yield() }

func (c *cache) Get(ctx context.Context, key string) (string, error) {
	c.once.Do(func() { origin.Get(ctx, key) }) // want `^the function of sync.Once.Do waits for api.StoreClient.Get.*loop.Mutex`
	c.once.Do(c.refresh)                       // want `once.cache.refresh -> loop.Yield`
	c.once.Do(func() {                         // want `once.cache.fetch -> api.StoreClient.Get`
		c.locker.Unlock()
		c.fetch(ctx)
	})
	global()                                                            // want `sync.OnceValues waits for api.StoreClient.Get`
	c.warm()                                                            // want `sync.OnceFunc waits for loop.Yield`
	c.flights.Do(key, func() (any, error) { return c.fetch(ctx), nil }) // want `singleflight.Group.Do waits for api.StoreClient.Get`
	c.lazy.Get(func() int { return c.fetch(ctx) })                      // want `sync.Once.Do waits for.*background.Lazy.Get`

	c.size()
	c.fetch(ctx)
	c.once.Do(func() { go c.fetch(context.Background()) })
	c.once.Do(func() { loop.NewScope(ctx).Go(func(ctx context.Context) error { c.fetch(ctx); return nil }) })
	c.flights.Do(key, func() (any, error) { return len(key), nil })
	c.flights.DoChan(key, func() (any, error) { return origin.Get(context.Background(), key) })
	return "", loop.Blocking(func() error {
		c.once.Do(func() { c.fetch(ctx) })
		return nil
	})
}

type parallel struct{}

func (parallel) Get(context.Context, string) (string, error) { return global() }

func Serve(node *rpc.Node) {
	c := &cache{size: sync.OnceValue(func() int { return 1 })}
	c.warm = sync.OnceFunc(c.refresh)
	api.RegisterStore(node, c, rpc.OnLoop)
	api.RegisterStore(node, parallel{}, rpc.Parallel)
}
