// Package library stands for somebody else's code.
package library

import (
	"context"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource/testdata/library/internal/core"
)

type (
	Record = core.Record
	Level  = core.Level
)

type Linked struct{ Chain core.Chain }

type noCopy struct{}

type stamp struct{ Created int64 }

type Row struct {
	stamp
	guard noCopy
	cache []byte `rpc:"-"`
	Key   string
}

type Shadowed struct {
	stamp
	Created string
}

type Lazy struct{ *stamp }

type Private struct{ Inner struct{ count int } }

//rpcgen:union
type Shape interface{ isShape() }

type Circle struct{ Radius float64 }

func (*Circle) isShape() {}

//rpcgen:union
type Token interface{ isToken() }

type word string

func (word) isToken() {}

type Health interface {
	// Ping returns at once.
	//
	//rpcgen:idempotent
	Ping(ctx context.Context, payload []byte) error
}

type Sealed interface {
	internal(ctx context.Context) error
}
