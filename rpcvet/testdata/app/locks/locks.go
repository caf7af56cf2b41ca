package locks

import (
	"context"
	"iter"
	"sync"

	"example.com/app/api"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type cache struct {
	sync.RWMutex
	mu     sync.Mutex
	items  map[string]string
	origin api.Store
	client *api.StoreClient
	async  *api.StoreAsync
	future *api.StoreFuture
	feed   *api.FeedClient
}

func (c *cache) Get(ctx context.Context, key string) (string, error) {
	c.inHelper(ctx)
	c.lockHelpers(ctx)
	c.released(ctx, key == "")
	c.withLock(func() { loop.Yield() })
	c.mu.Lock()
	defer c.mu.Unlock()
	if item, ok := c.items[key]; ok {
		return item, nil
	}
	c.async.Get(ctx, key, func(string, error) { loop.Yield() })
	c.feed.Touch(ctx, key)
	future := c.future.Get(ctx, key)
	future.Await(ctx)                          // want `rpc.Future.Await`
	loop.Sleep(ctx, 1)                         // want `loop.Sleep`
	loop.Blocking(func() error { return nil }) // want `loop.Blocking`
	for range c.feed.Watch(ctx, key) {         // want `a stream`
	}
	c.origin.Get(ctx, key)        // want `api.StoreClient.Get`
	return c.client.Get(ctx, key) // want `^locks.cache.mu is held across a wait for api.StoreClient.Get`
}

func (c *cache) withLock(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f() // want `loop.Yield`
}

func (c *cache) fetch(ctx context.Context) { c.client.Get(ctx, "") }

func (c *cache) inHelper(ctx context.Context) {
	c.RLock()
	c.fetch(ctx) // want `cache.inHelper -> locks.cache.fetch -> api.StoreClient.Get`
	c.RUnlock()
	c.fetch(ctx)
}

func (c *cache) lock() func() { c.mu.Lock(); return c.mu.Unlock }

func (c *cache) lockHelpers(ctx context.Context) {
	defer c.lock()()
	c.fetch(ctx) // want `cache.mu is held`
}

func (c *cache) fetchUnlocked(ctx context.Context) {
	c.mu.Unlock()
	defer c.mu.Lock()
	c.fetch(ctx)
}

func (c *cache) released(ctx context.Context, hit bool) {
	c.mu.Lock()
	c.fetchUnlocked(ctx)
	go c.fetch(context.WithoutCancel(ctx))
	if hit {
		c.mu.Unlock()
		c.fetch(ctx)
		return
	}
	c.mu.Unlock()
	for range 3 {
		c.fetch(ctx)
		func() {
			c.Lock()
			defer c.Unlock()
			clear(c.items)
		}()
	}
}

func (c *cache) Watch(context.Context, string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		c.RLock()
		defer c.RUnlock()
		for key := range c.items {
			yield(key, nil) // want `a stream`
		}
	}
}

func (c *cache) Upload(ctx context.Context, lines iter.Seq2[string, error]) (int, error) {
	for line := range lines {
		c.mu.Lock()
		c.items[line] = ""
		c.mu.Unlock()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for line := range lines { // want `a stream`
		c.items[line] = ""
	}
	return 0, nil
}

func (c *cache) Touch(ctx context.Context, key string) error {
	if key != "" {
		c.mu.Lock()
		defer c.mu.Unlock()
	}
	_, err := c.client.Get(ctx, key) // want `cache.mu is held`
	return err
}

// A proxy's upstream is unknown, but a service's interface is most likely its stub.
type proxy struct {
	mu       sync.Mutex
	upstream api.Store
}

func (p *proxy) Get(ctx context.Context, key string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.upstream.Get(ctx, key) // want `api.StoreClient.Get`
}

func ServeProxy(node *rpc.Node, upstream api.Store) {
	api.RegisterStore(node, &proxy{upstream: upstream}, rpc.OnLoop)
}

type parallel struct {
	mu     sync.Mutex
	client *api.StoreClient
}

func (p *parallel) Get(ctx context.Context, key string) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.client.Get(ctx, key)
}

func Serve(node *rpc.Node, peer *rpc.Peer) {
	c := &cache{origin: api.NewStoreClient(peer)}
	api.RegisterStore(node, c, rpc.OnLoop)
	api.RegisterFeed(node, c, rpc.OnLoop)
	api.RegisterStore(node, &parallel{}, rpc.Parallel)
}
