// Package ledger is a later version, with fields added, removed and reordered.
// Its lock began as a copy of that of v1.
package ledger

import "context"

//rpcgen:message
type Entry struct {
	Tags     []string
	Cents    int64
	Account  string
	Payment  Payment
	Currency string `rpc:",critical"`
	Hold     Hold   `rpc:",critical"`
}

type Hold struct {
	Days    [2]int
	Reasons [2]struct{ Text string }
}

//rpcgen:message
type Envelope struct {
	Hops   []int32
	To     string
	Labels map[string]float64
	Sealed bool `rpc:",critical"`
}

//rpcgen:union
type Payment interface{ isPayment() }

type (
	Card struct{ Number string }
	Cash struct{}
)

func (Card) isPayment() {}
func (Cash) isPayment() {}

//rpcgen:service
type Ledger interface {
	Forward(ctx context.Context, envelope Envelope) (Envelope, error)
	Post(ctx context.Context, copies int, dryRun bool, entry Entry) (Entry, error)
}
