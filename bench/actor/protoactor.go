package main

import (
	"encoding/binary"
	"log/slog"
	"strconv"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// inline is the option that runs a far actor on the goroutine that sends to it.
const inline = "inline"

// Partners are introduced once, because a message without a sender takes protoactor's fast path.

func newProtoSystem(j rig.Job) *actor.ActorSystem {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	if !j.Load.Local {
		tuned := j.Entry.Has(rig.Tuned)
		remote.NewRemote(system, remote.Configure("127.0.0.1", 0,
			remote.WithServerOptions(echo.GRPCServerOptions(j, tuned)...),
			remote.WithDialOptions(echo.GRPCDialOptions(j, tuned)...),
			// The default of a million is scanned by every collection.
			remote.WithEndpointWriterQueueSize(2*j.Load.InFlight), remote.WithEndpointManagerQueueSize(2*j.Load.InFlight),
		)).Start()
	}
	return system
}

func protoProps(j rig.Job, capacity int, receive actor.ReceiveFunc) *actor.Props {
	props := actor.PropsFromFunc(receive)
	if j.Entry.Has(rig.Tuned) {
		props.Configure(actor.WithDispatcher(actor.NewDefaultDispatcher(10_000)), actor.WithMailbox(actor.Bounded(2*capacity+8)))
	}
	return props
}

func serveProtoactor(j rig.Job) string { return spawnFarProtoactors(j, newProtoSystem(j)) }

func spawnFarProtoactors(j rig.Job, system *actor.ActorSystem) (addr string) {
	for i := range farActors(j.Load) {
		receive := protoPonger()
		if j.Load.Pattern == fanIn {
			receive = protoSource(j.Load, i)
		}
		props := protoProps(j, window(j.Load), receive)
		if j.Entry.Has(inline) {
			props.Configure(actor.WithDispatcher(actor.NewSynchronizedDispatcher(10_000)))
		}
		rig.Must(system.Root.SpawnNamed(props, strconv.Itoa(i)))
	}
	return system.Address()
}

func flowProtoactor(j rig.Job, c *rig.Counter) {
	system := newProtoSystem(j)
	if j.Load.Local {
		j.Addr = spawnFarProtoactors(j, system)
	}
	var far []*actor.PID
	for i := range farActors(j.Load) {
		far = append(far, actor.NewPID(j.Addr, strconv.Itoa(i)))
	}
	if j.Load.Pattern == fanIn {
		system.Root.Spawn(protoProps(j, j.Load.InFlight, protoSink(newSink(j.Load, c), far)))
		return
	}
	for _, partner := range far {
		system.Root.Spawn(protoProps(j, window(j.Load), protoPinger(j.Load, c.NewTally(j.Load.Bytes, window(j.Load), 2), partner)))
	}
}

func protoPinger(w rig.Workload, tally *rig.Tally, partner *actor.PID) actor.ReceiveFunc {
	balls := uint64(window(w))
	return func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *echo.Payload:
			n := binary.BigEndian.Uint64(m.Value)
			rig.Check(tally.Take(n, len(m.Value)))
			rig.Number(m.Value, n+balls)
			ctx.Send(partner, m)
		case *actor.Started:
			ctx.Send(partner, ctx.Self())
			for n := range balls {
				ball := &echo.Payload{Value: make([]byte, w.Bytes)}
				rig.Number(ball.Value, n)
				ctx.Send(partner, ball)
			}
		}
	}
}

func protoPonger() actor.ReceiveFunc {
	var partner *actor.PID
	return func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *echo.Payload:
			ctx.Send(partner, m)
		case *actor.PID:
			partner = m
		}
	}
}

func protoSink(s *sink, sources []*actor.PID) actor.ReceiveFunc {
	allowance := new(emptypb.Empty)
	return func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *echo.Payload:
			if from, bytes := int(m.Value[0]), m.Value[1:]; s.take(from, binary.BigEndian.Uint64(bytes), len(bytes)) {
				ctx.Send(sources[from], allowance)
			}
		case *actor.Started:
			for _, source := range sources {
				ctx.Send(source, ctx.Self())
				for range batchesInFlight {
					ctx.Send(source, allowance)
				}
			}
		}
	}
}

// protoSource reuses its messages, each of which names it in a first byte.
func protoSource(w rig.Workload, index int) actor.ReceiveFunc {
	var sink *actor.PID
	var sent uint64
	messages := make([]echo.Payload, batchesInFlight*batch(w))
	for i := range messages {
		messages[i].Value = append([]byte{byte(index)}, make([]byte, w.Bytes)...)
	}
	return func(ctx actor.Context) {
		switch m := ctx.Message().(type) {
		case *emptypb.Empty:
			for range batch(w) {
				next := &messages[sent%uint64(len(messages))]
				rig.Number(next.Value[1:], sent)
				sent++
				ctx.Send(sink, next)
			}
		case *actor.PID:
			sink = m
		}
	}
}
