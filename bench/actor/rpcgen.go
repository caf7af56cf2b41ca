package main

import (
	"context"
	"runtime"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

//go:generate go tool rpcgen .

const (
	// oneLoop is the option that keeps a process's actors on its node's loop. Otherwise
	// there is a loop for each core, and partners in one process share theirs.
	oneLoop = "oneloop"
	// slice is the option that sends a SliceMessage in place of a StringMessage.
	slice = "slice"
	// give is the option that hands over a SliceMessage, with Give in place of Send.
	give = "give"
)

// numberSize is what a message's number counts for in the workload's bytes.
const numberSize = 8

// A StringMessage shares nothing that can change, so a local send copies just the struct.
//
//rpcgen:message
type StringMessage = message[string]

// A SliceMessage goes through its codec even in a local send.
//
//rpcgen:message
type SliceMessage = message[[]byte]

type content interface{ string | []byte }

type message[C content] struct {
	Source  int
	Number  uint64
	Content C
}

func init() {
	actor.Register("bench.StringMessage", StringMessageCodec())
	actor.Register("bench.SliceMessage", SliceMessageCodec())
}

// Spawner is where the far actors are.
//
//rpcgen:service
type Spawner interface {
	// SpawnFar starts the far actor with an index, which sends to near.
	SpawnFar(ctx context.Context, index int, near actor.ID) (actor.ID, error)
}

// A stage is one process's actor system.
type stage[C content] struct {
	load   rig.Workload
	system *actor.System
	loops  []*loop.Loop
	give   bool
}

func newStage[C content](j rig.Job, node *rpc.Node) *stage[C] {
	s := &stage[C]{load: j.Load, loops: []*loop.Loop{node.Loop()}, give: j.Entry.Has(give)}
	for !j.Entry.Has(oneLoop) && len(s.loops) < runtime.GOMAXPROCS(0) {
		s.loops = append(s.loops, loop.New())
	}
	s.system = actor.NewSystem(node, actor.Loops(s.loops...))
	return s
}

func (s *stage[C]) spawn(index, mailbox int, behaviour func(context.Context, *actor.Self[message[C]]) error) actor.ID {
	return rig.Must(actor.Spawn(s.system, behaviour, actor.On(s.loops[index%len(s.loops)]), actor.Mailbox(mailbox))).ID
}

// send takes a pointer, because a further copy of the message would show in the figures.
func (s *stage[C]) send(ctx context.Context, from actor.Sender, to actor.Ref[message[C]], m *message[C]) error {
	if s.give {
		return to.Give(ctx, from, *m)
	}
	return to.Send(ctx, from, *m)
}

func (s *stage[C]) newMessage(source int) message[C] {
	return message[C]{Source: source, Content: C(make([]byte, s.load.Bytes-numberSize))}
}

func serveRPCGen(j rig.Job) string {
	node := echo.NewNode(j)
	if j.Entry.Has(slice) || j.Entry.Has(give) {
		RegisterSpawner(node, newStage[[]byte](j, node), rpc.OnLoop)
	} else {
		RegisterSpawner(node, newStage[string](j, node), rpc.OnLoop)
	}
	rig.Check(node.Listen(rig.AnyLocalPort))
	return node.Addr()
}

func (s *stage[C]) SpawnFar(_ context.Context, index int, near actor.ID) (actor.ID, error) {
	partner := actor.Ref[message[C]]{ID: near}
	if s.load.Pattern == fanIn {
		return s.spawn(index, batchesInFlight, func(ctx context.Context, self *actor.Self[message[C]]) error {
			m := s.newMessage(index)
			for {
				rig.Must(self.Receive(ctx))
				for range batch(s.load) {
					rig.Check(s.send(ctx, self, partner, &m))
					m.Number++
				}
			}
		}), nil
	}
	return s.spawn(index, window(s.load), func(ctx context.Context, self *actor.Self[message[C]]) error {
		for {
			ball, err := self.Receive(ctx)
			rig.Check(err)
			rig.Check(s.send(ctx, self, partner, &ball))
		}
	}), nil
}

func flowRPCGen(j rig.Job, c *rig.Counter) {
	if j.Entry.Has(slice) || j.Entry.Has(give) {
		spawnNear[[]byte](j, c)
	} else {
		spawnNear[string](j, c)
	}
}

func spawnNear[C content](j rig.Job, c *rig.Counter) {
	node := echo.NewNode(j)
	s := newStage[C](j, node)
	var far Spawner = s
	if !j.Load.Local {
		far = NewSpawnerClient(node.Peer(j.Addr))
	}
	if j.Load.Pattern == fanIn {
		s.spawnSink(far, newSink(j.Load, c))
		return
	}
	for i := range farActors(j.Load) {
		s.spawnPinger(far, i, c.NewTally(j.Load.Bytes, window(j.Load), 2))
	}
}

func (s *stage[C]) spawnPinger(far Spawner, index int, tally *rig.Tally) {
	s.spawn(index, window(s.load), func(ctx context.Context, self *actor.Self[message[C]]) error {
		partner := actor.Ref[message[C]]{ID: rig.Must(far.SpawnFar(ctx, index, self.Ref().ID))}
		balls := uint64(window(s.load))
		for ball := s.newMessage(0); ball.Number < balls; ball.Number++ {
			rig.Check(s.send(ctx, self, partner, &ball))
		}
		for {
			ball, err := self.Receive(ctx)
			rig.Check(err)
			rig.Check(tally.Take(ball.Number, numberSize+len(ball.Content)))
			ball.Number += balls
			rig.Check(s.send(ctx, self, partner, &ball))
		}
	})
}

func (s *stage[C]) spawnSink(far Spawner, state *sink) {
	s.spawn(0, s.load.InFlight, func(ctx context.Context, self *actor.Self[message[C]]) error {
		var allowance message[C]
		sources := make([]actor.Ref[message[C]], farActors(s.load))
		for i := range sources {
			sources[i].ID = rig.Must(far.SpawnFar(ctx, i, self.Ref().ID))
			for range batchesInFlight {
				rig.Check(s.send(ctx, self, sources[i], &allowance))
			}
		}
		for {
			m, err := self.Receive(ctx)
			rig.Check(err)
			if state.take(m.Source, m.Number, numberSize+len(m.Content)) {
				rig.Check(s.send(ctx, self, sources[m.Source], &allowance))
			}
		}
	})
}
