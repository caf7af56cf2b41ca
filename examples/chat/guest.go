package main

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
)

// say asks the room at addr to take a line. It looks up the name each time, because a
// restarted room is a new actor.
func say(ctx context.Context, system *actor.System, addr, who, text string) (Line, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	room, err := actor.Lookup[Say](ctx, system, addr, "room")
	if err != nil {
		return Line{}, err
	}
	return actor.Ask(ctx, system, room, func(reply actor.Ref[Line]) Say { return Say{who, text, reply} })
}
