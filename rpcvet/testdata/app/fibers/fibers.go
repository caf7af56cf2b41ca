package fibers

import (
	"context"
	"net"
	"time"

	"example.com/app/api"
	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type asyncStore interface {
	Get(ctx context.Context, key string, done func(string, error))
}

func get(ctx context.Context, store asyncStore) {
	store.Get(ctx, "", func(string, error) {
		time.Sleep(1) // want `api.StoreAsync.Get at`
	})
}

func Callbacks(ctx context.Context, node *rpc.Node, group *rpc.Group, app *cluster.App) {
	get(ctx, api.NewStoreAsync(group))
	answers := make(chan string)
	api.NewStoreAsync(group).Get(ctx, "", func(answer string, _ error) {
		answers <- answer // want `a send`
	})
	<-answers
	api.NewStoreBroadcast(group).Get(ctx, "").Each(func(rpc.Reply[string]) {
		time.Sleep(1) // want `rpc.Replies.Each`
	})
	node.OnConnect(func(peer *rpc.Peer) {
		peer.OnEnd(func(error) {
			time.Sleep(1) // want `rpc.Peer.OnEnd`
		})
	})
	app.OnChange(func(cluster.Event) {
		time.Sleep(1) // want `OnChange`
	})
}

func Crawl(node *rpc.Node) {
	node.Go(func(context.Context) {
		hosts := make(chan string, 1)
		hosts <- "localhost:1"
		for host := range hosts { // want `a receive`
			net.ResolveTCPAddr("tcp", host) // want `net.ResolveTCPAddr`
		}
	})
}

type Queue struct{ Jobs chan int }

func (q *Queue) Start(node *rpc.Node) {
	node.Go(func(context.Context) {
		q.Jobs <- 1 // want `a send`
	})
}

type worker struct{}

func (w *worker) run(context.Context) {
	time.Sleep(1) // want `rpc.Node.Go at fibers.go:\d+ runs fibers.worker.run`
}

func onLoop(ctx context.Context, node *rpc.Node, f func()) error {
	return node.Do(ctx, func(context.Context) error { f(); return nil })
}

func Starters(ctx context.Context, node *rpc.Node, future *rpc.Future[int]) {
	go func() { node.Go(new(worker).run) }()
	onLoop(ctx, node, func() {
		time.Sleep(1) // want `rpc.Node.Do`
	})
	loop.New().Go(func(ctx context.Context) {
		scope := loop.NewScope(ctx)
		scope.Go(func(context.Context) error {
			time.Sleep(1) // want `time.Sleep`
			return nil
		})
		loop.Then(future, func(int) (int, error) {
			time.Sleep(1) // want `time.Sleep`
			return 0, nil
		})
		loop.Select(ctx, loop.Timeout(1, func() {
			time.Sleep(1) // want `time.Sleep`
		}))
		loop.Blocking(func() error {
			return node.Do(ctx, func(context.Context) error {
				time.Sleep(1) // want `rpc.Node.Do`
				return nil
			})
		})
	})
}

func Actors(ctx context.Context, system *actor.System) {
	actor.Spawn(system, func(context.Context, *actor.Self[int]) error {
		time.Sleep(1) // want `actor.Spawn`
		return nil
	})
	actor.Supervise(ctx, system, actor.Supervisor{Children: []actor.Child{{Start: func(context.Context) (actor.ID, error) {
		time.Sleep(1) // want `actor.Supervise`
		return actor.ID{}, nil
	}}}})
	system.AddChild(ctx, actor.ID{}, actor.Child{Start: func(context.Context) (actor.ID, error) {
		time.Sleep(1) // want `actor.System.AddChild`
		return actor.ID{}, nil
	}})
	actor.Spawn(system, func(ctx context.Context, self *actor.Self[int]) error {
		return loop.Select(ctx, self.OnReceive(func(int) {
			time.Sleep(1) // want `actor.Spawn`
		}), loop.NewTimer(1).OnFire(func() {
			time.Sleep(1) // want `actor.Spawn`
		}))
	})
}
