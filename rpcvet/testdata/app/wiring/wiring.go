package wiring

import (
	"context"
	"os"
	"testing"
	"time"

	"example.com/app/api"
	"example.com/app/service"
	"example.com/app/storage"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func Backends(node *rpc.Node) {
	api.RegisterStore(node, service.New(storage.Memory{}), rpc.OnLoop)
	api.RegisterStore(node, service.New(storage.Disk()), rpc.Parallel)
	api.RegisterStore(node, service.New(storage.Disk()), rpc.OnLoop) // want `^os.ReadFile blocks the loop: move it into loop.Blocking \(api.RegisterStore at wiring.go:20 runs service.store.Get -> storage.disk.Load -> storage.read -> os.ReadFile at storage.go:17\)$`
}

func Modes(node *rpc.Node, serial bool) {
	service.Start(node)
	service.Serve(node, service.Slow{}, rpc.Parallel)
	service.Serve(node, service.Slow{}, rpc.On(loop.New())) // want `time.Sleep`
	mode := rpc.Parallel
	api.RegisterStore(node, service.Slow{}, mode)
	if serial {
		mode = rpc.OnLoop
	}
	api.RegisterStore(node, &service.Slow{}, mode) // want `time.Sleep`
	for _, row := range []struct {
		impl api.Store
		mode rpc.Mode
	}{{service.Slow{}, rpc.Parallel}, {service.New(storage.Memory{}), rpc.OnLoop}} {
		api.RegisterStore(node, row.impl, row.mode)
	}
}

var defaultMode = rpc.OnLoop

type config struct{ mode rpc.Mode }

type App struct {
	node   *rpc.Node
	config config
	impl   api.Store
}

func NewApp(node *rpc.Node) *App { return &App{node, config{defaultMode}, service.Slow{}} }

func (a *App) Start() {
	api.RegisterStore(a.node, a.impl, a.config.mode) // want `time.Sleep`
}

type inner struct{ service.Slow }
type outer struct{ *inner }
type decorator struct{ api.Store }
type overriding struct{ service.Slow }

func (overriding) Get(context.Context, string) (string, error) { return "", nil }

func Embedding(node *rpc.Node) {
	api.RegisterStore(node, outer{&inner{}}, rpc.OnLoop)            // want `service.Slow.Get`
	api.RegisterStore(node, &decorator{service.Slow{}}, rpc.OnLoop) // want `service.Slow.Get`
	api.RegisterStore(node, &decorator{overriding{}}, rpc.OnLoop)
	api.RegisterStore(node, api.Getter(service.Slow{}.Get), rpc.OnLoop) // want `api.Getter.Get -> service.Slow.Get`
}

type cache[B storage.Backend] struct{ backend B }

func (c *cache[B]) Get(_ context.Context, key string) (string, error) {
	return c.backend.Load(key) // want `os.ReadFile`
}

func serve[S api.Store](node *rpc.Node, impl S) { api.RegisterStore(node, impl, rpc.OnLoop) }

type lookup[B storage.Backend] struct{ backend B }

func (l lookup[B]) Get(_ context.Context, key string) (string, error) { return l.backend.Load(key) }

type files []string

func (f files) Load(string) (string, error) {
	return "", os.Remove(f[0]) // want `os.Remove`
}

func Generics(node *rpc.Node) {
	serve(node, &cache[storage.Backend]{storage.Disk()})
	serve(node, lookup[files]{files{"a"}})
}

func Options(node *rpc.Node) {
	hooked, _ := service.NewHooked(service.WithHook(func() {
		time.Sleep(1) // want `service.Hooked.Get -> wiring.Options.func1`
	}))
	api.RegisterStore(node, hooked, rpc.OnLoop, rpc.Intercept(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
		_, err := os.Stat("maintenance") // want `os.Stat`
		return ctx, nil, err
	}))
}

func InTest(t *testing.T) {
	rpctest.Serve[api.Store](t, api.RegisterStore, rpc.Parallel, service.Slow{})
	rpctest.Serve[api.Store](t, api.RegisterStore, rpc.OnLoop, service.Slow{}) // want `time.Sleep`
}

type layer struct{ api.Store }

// Wrappers may wrap each other in any order, and must not take for ever to follow.
func Wrappers(node *rpc.Node) {
	layers := []*layer{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}}
	for _, l := range layers {
		l.Store = layers[0]
	}
	layers[0].Store = service.Slow{}
	api.RegisterStore(node, layers[1], rpc.OnLoop) // want `time.Sleep`
}
