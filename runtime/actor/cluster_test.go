package actor_test

import (
	"context"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// A cluster is simulated nodes that a test drives step by step.
type cluster struct {
	*sim.World
	nodes   map[string]*sim.Node
	systems map[string]*actor.System
	// counted runs as tallier does, and copies is how many of its functions have yet to return.
	counted *actor.Behaviour[sample.Msg, sample.Tally]
	copies  int
}

func newCluster(w *sim.World, names ...string) *cluster {
	c := &cluster{World: w, nodes: map[string]*sim.Node{}, systems: map[string]*actor.System{}}
	c.counted = actor.Define("counted", sample.TallyCodec(), func(ctx context.Context, self *self, tally *sample.Tally) error {
		c.copies++
		defer func() { c.copies-- }()
		return keepTally(ctx, self, tally)
	})
	for _, name := range names {
		c.add(name, nil)
	}
	return c
}

func (c *cluster) add(name string, nodeOptions []rpc.NodeOption, options ...actor.Option) {
	c.nodes[name] = c.Node(name, func(n *sim.Node) {
		c.systems[name] = actor.NewSystem(n.RPC(nodeOptions...), append(options, actor.OnDeadLetter(func(actor.DeadLetter) {}))...)
		c.counted.Register(c.systems[name])
	})
	c.Sleep(time.Millisecond)
}

// withoutCensus makes a node answer as one of the first release does.
var withoutCensus = []rpc.NodeOption{rpc.InterceptIncoming(func(ctx context.Context, call rpc.CallInfo) (context.Context, func(error), error) {
	if strings.HasSuffix(call.Service, ".Census") || call.Method == "Restored" {
		return ctx, nil, rpc.Errorf(rpc.Unimplemented, "no such method")
	}
	return ctx, nil, nil
})}

// start runs f on a node, and returns a function that waits for it.
func (c *cluster) start(name string, f func(context.Context, *actor.System)) (wait func()) {
	done, s := false, c.systems[name]
	s.Node().Go(func(ctx context.Context) { f(ctx, s); done = true })
	return func() { c.Until(time.Hour, func() bool { return done }) }
}

func (c *cluster) do(name string, f func(context.Context, *actor.System)) { c.start(name, f)() }

func (c *cluster) connect(from string, to ...string) {
	c.do(from, func(ctx context.Context, s *actor.System) {
		for _, name := range to {
			check(s.Node().Peer(name).Connect(ctx))
		}
	})
}

func (c *cluster) ask(name string, a ref) (tally sample.Tally) {
	c.do(name, func(ctx context.Context, s *actor.System) { tally = must(actor.Ask(ctx, s, a, get)) })
	return tally
}
