package cluster

import (
	"context"
	"runtime"
	"sync"
	"weak"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/cluster/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A host serves the calls to all the applications of one node. It belongs to the node's loop.
type host struct {
	node  *rpc.Node
	apps  map[string]*App
	joins uint64

	probes     map[string]int // by address, how many probes are using its connection
	departures departures
}

// hosts maps a node to its host, both weakly: a node's services keep its host alive.
var hosts sync.Map

// hostOf runs on the node's loop.
func hostOf(node *rpc.Node) *host {
	key := weak.Make(node)
	if h, ok := hosts.Load(key); ok {
		return h.(weak.Pointer[host]).Value()
	}
	h := &host{node: node, apps: map[string]*App{}, probes: map[string]int{}}
	protocol.RegisterMembership(node, h, rpc.OnLoop)
	protocol.RegisterVoter(node, h, rpc.OnLoop)
	(*engine.Node)(node).AddShutdownHook(&h.departures)
	hosts.Store(key, weak.Make(h))
	runtime.AddCleanup(node, func(key weak.Pointer[rpc.Node]) { hosts.Delete(key) }, key)
	return h
}

func errNotJoined(app string) error { return rpc.Errorf(rpc.NotFound, "it has not joined %q", app) }

func (h *host) Greet(ctx context.Context, app string) (protocol.Card, uint64, error) {
	a := h.apps[app]
	if a == nil {
		return protocol.Card{}, 0, errNotJoined(app)
	}
	caller := rpc.Caller(ctx).Member().Incarnation
	if caller == a.card.Incarnation {
		return a.card, a.clock.time.Load(), nil
	}
	if err := a.changed.until(ctx, func() bool { return a.card.Name != "" || a.left }); err != nil {
		return protocol.Card{}, 0, err
	}
	if a.left {
		return protocol.Card{}, 0, errNotJoined(app)
	}
	if a.view.Load().index(caller) < 0 {
		a.seekStrangers.request()
	}
	return a.card, a.clock.time.Load(), nil
}

func (h *host) AwaitLeave(ctx context.Context, app string, joins uint64) error {
	a := h.apps[app]
	if a == nil || a.card.Joins != joins {
		return nil
	}
	caller := rpc.Caller(ctx).Member().Incarnation
	a.watchers.enter(caller)
	defer a.watchers.exit(caller)
	serving, stop := rpc.UntilDraining(ctx)
	defer stop()
	if _, err := a.gone.Await(serving); err != nil && ctx.Err() == nil {
		a.depart()
	}
	_, err := a.gone.Await(ctx)
	return err
}
