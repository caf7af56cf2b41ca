// Package ledger is the first version of a service.
package ledger

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

//rpcgen:message
type Entry struct {
	Account string
	Cents   int64
	Memo    string
	Payment Payment
}

//rpcgen:message
type Envelope struct {
	To      string
	Unknown wire.Unknown
}

// Stamped gives Stamp the number that the next version gives a field of Envelope.
//
//rpcgen:message
type Stamped struct {
	Envelope
	Stamp []int32
}

//rpcgen:union
type Payment interface{ isPayment() }

type Cash struct{}

func (Cash) isPayment() {}

//rpcgen:service
type Ledger interface {
	Post(ctx context.Context, entry Entry, copies int) (Entry, error)
	Forward(ctx context.Context, envelope Envelope) (Envelope, error)
}
