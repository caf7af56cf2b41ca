// Package sample has the messages of the actor package's tests and examples.
package sample

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/actor"
)

//go:generate go tool rpcgen .

func init() {
	actor.Register("sample.Msg", MsgCodec())
	actor.Register("sample.Tally", TallyCodec())
}

// Msg is what most of the actors receive.
//
//rpcgen:union
//rpcgen:message
type Msg interface{ isMsg() }

// Add is the N'th message of a sender.
type Add struct {
	From string
	N    int
}

// Get asks for the tally.
type Get struct{ Reply actor.Ref[Tally] }

// Ping is sent back to From.
type Ping struct {
	From actor.Ref[Msg]
	N    int
}

// Blob refers to memory.
type Blob struct{ Data []byte }

// Quit ends an actor, with an error unless Why is empty.
type Quit struct{ Why string }

func (Add) isMsg()  {}
func (Get) isMsg()  {}
func (Ping) isMsg() {}
func (Blob) isMsg() {}
func (Quit) isMsg() {}

// Tally is a state, and a reply.
//
//rpcgen:message
type Tally struct {
	Adds  []Add
	Downs int
	// Next gets a copy of each Add.
	Next actor.Ref[Msg]
}

// Desk passes references in calls.
//
//rpcgen:service
type Desk interface {
	Swap(ctx context.Context, mine actor.Ref[Msg]) (actor.Ref[Msg], error)
}
