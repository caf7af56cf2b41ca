package main

import (
	"context"
	"fmt"
	"os"

	"github.com/rpcgen/rpcgen/runtime/actor"
)

//go:generate go tool rpcgen .

// A Ping says where to answer. A reference works in any process that it travels to.
//
//rpcgen:message
type Ping struct {
	Round   int
	ReplyTo actor.Ref[Pong]
}

// A Pong answers a Ping.
//
//rpcgen:message
type Pong struct {
	Round   int
	Process int
}

func init() {
	actor.Register("pingpong.Ping", PingCodec())
	actor.Register("pingpong.Pong", PongCodec())
}

// ponger answers every ping.
func ponger(ctx context.Context, self *actor.Self[Ping]) error {
	for {
		ping, err := self.Receive(ctx)
		if err != nil {
			return err
		}
		if err := ping.ReplyTo.Send(ctx, self, Pong{ping.Round, os.Getpid()}); err != nil {
			return err
		}
	}
}

// pinger plays three rounds with partner, wherever that is.
func pinger(ctx context.Context, self *actor.Self[Pong], partner actor.Ref[Ping]) error {
	for round := 1; round <= 3; round++ {
		if err := partner.Send(ctx, self, Ping{round, self.Ref()}); err != nil {
			return err
		}
		pong, err := self.Receive(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("  ping %d from process %d, pong %d from process %d\n", round, os.Getpid(), pong.Round, pong.Process)
	}
	return nil
}
