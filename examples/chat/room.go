package main

import (
	"context"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

// Say is what guests send to the room's actor.
//
//rpcgen:message
type Say struct {
	Who, Text string
	ReplyTo   actor.Ref[Line]
}

// A Line is something said, as the room answers, publishes and keeps it.
//
//rpcgen:message
type Line struct {
	Number int
	Text   string
}

// Archive is a plain service, for those who come late.
//
//rpcgen:service
type Archive interface {
	// History returns every line so far.
	History(ctx context.Context) ([]Line, error)
}

func init() {
	actor.Register("chat.Say", SayCodec())
	actor.Register("chat.Line", LineCodec())
}

var lines = pubsub.NewTopic("chat.lines", LineCodec())

// A room outlives its actor. The actor and the service share one loop, so they need no lock.
type room struct {
	history   []Line
	publisher *pubsub.Client
}

func (r *room) History(context.Context) ([]Line, error) { return r.history, nil }

// run is the actor. It handles no failure: that is for its supervisor.
func (r *room) run(ctx context.Context, self *actor.Self[Say]) error {
	for {
		say, err := self.Receive(ctx)
		if err != nil {
			return err
		}
		line := Line{len(r.history) + 1, format(say)}
		r.history = append(r.history, line)
		if err := lines.Publish(ctx, r.publisher, line); err != nil {
			return err
		}
		if err := say.ReplyTo.Send(ctx, self, line); err != nil {
			return err
		}
	}
}

// format has a bug, on purpose: it panics at a "/me" with nothing after it.
func format(say Say) string {
	if words := strings.SplitN(say.Text, " ", 2); words[0] == "/me" {
		return "* " + say.Who + " " + words[1]
	}
	return say.Who + ": " + say.Text
}

// openRoom puts a dispatcher, a service and a supervised actor on one node.
func openRoom(ctx context.Context, node *rpc.Node) error {
	dispatcher, err := pubsub.Serve(node, pubsub.Semantics{})
	if err != nil {
		return err
	}
	publisher, err := dispatcher.Connect(ctx, "room")
	if err != nil {
		return err
	}
	r := &room{publisher: publisher}
	RegisterArchive(node, r, rpc.OnLoop)

	system := actor.NewSystem(node)
	start := func(context.Context) (actor.ID, error) {
		ref, err := actor.Spawn(system, r.run, actor.Named("room"))
		return ref.ID, err
	}
	_, err = actor.Supervise(ctx, system, actor.Supervisor{
		MaxRestarts: 3,
		Within:      time.Minute,
		Children:    []actor.Child{{Name: "room", Start: start}},
	})
	return err
}
