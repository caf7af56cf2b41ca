package actor_test

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The actor takes the urgent message first, and then the others in their order.
func ExampleReceiveAs() {
	ctx, node := context.Background(), must(rpc.NewNode(rpc.NewKey()))
	defer node.Close()
	sys := actor.NewSystem(node)

	reader := must(actor.Spawn(sys, func(ctx context.Context, self *actor.Self[sample.Msg]) error {
		fmt.Println(actor.ReceiveAs(ctx, self, time.Minute, func(add sample.Add) bool { return add.From == "boss" }))
		fmt.Println(self.Receive(ctx))
		fmt.Println(self.Receive(ctx))
		return nil
	}))
	for n, from := range []string{"ann", "bob", "boss"} {
		check(reader.Send(ctx, sys, sample.Add{From: from, N: n}))
	}
	check(sys.Wait(ctx, reader.ID))
	// Output:
	// {boss 2} <nil>
	// {ann 0} <nil>
	// {bob 1} <nil>
}

func ExampleSupervise() {
	ctx, node := context.Background(), must(rpc.NewNode(rpc.NewKey(), rpc.Logger(slog.New(slog.DiscardHandler))))
	defer node.Close()
	sys := actor.NewSystem(node)

	supervisor := must(actor.Supervise(ctx, sys, actor.Supervisor{MaxRestarts: 2, Within: time.Hour, Children: []actor.Child{{
		Name: "worker",
		Start: func(context.Context) (actor.ID, error) {
			fmt.Println("starting")
			worker, err := actor.Spawn(sys, func(context.Context, *actor.Self[sample.Msg]) error { panic("oops") })
			return worker.ID, err
		},
	}}}))
	reason := sys.Wait(ctx, supervisor)
	fmt.Printf("%.44s\n", reason)
	// Output:
	// starting
	// starting
	// starting
	// too many restarts: more than 2 within 1h0m0s
}

func ExampleSystem_Move() {
	counter := actor.Define("counter", sample.TallyCodec(), func(ctx context.Context, self *actor.Self[sample.Msg], tally *sample.Tally) error {
		for {
			switch msg, err := self.Receive(ctx); msg := msg.(type) {
			case sample.Add:
				tally.Adds = append(tally.Adds, msg)
			case sample.Get:
				_ = msg.Reply.Send(ctx, self, *tally)
			case nil:
				return err
			}
		}
	})
	ctx, key := context.Background(), rpc.NewKey()
	first, second := must(rpc.NewNode(key)), must(rpc.NewNode(key))
	defer second.Close()
	defer first.Close()
	sys := actor.NewSystem(first)
	counter.Register(actor.NewSystem(second))
	check(second.Listen("127.0.0.1:0"))

	ref := must(counter.Spawn(sys, sample.Tally{}))
	check(ref.Send(ctx, sys, sample.Add{From: "before"}))
	check(sys.Move(ctx, ref.ID, second.Addr()))
	check(ref.Send(ctx, sys, sample.Add{From: "after"}))
	tally, err := actor.Ask(ctx, sys, ref, func(reply actor.Ref[sample.Tally]) sample.Msg { return sample.Get{Reply: reply} })
	fmt.Println(tally.Adds, err)
	// Output: [{before 0} {after 0}] <nil>
}
