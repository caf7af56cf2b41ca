// Package ledger is a version that lost its lock and changed a field's type.
package ledger

import "context"

type Entry struct {
	Account string
	Cents   float64
}

//rpcgen:service
type Ledger interface {
	Post(ctx context.Context, entry Entry, copies int) (Entry, error)
}
