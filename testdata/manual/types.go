package page

type Row struct{ Cells []string }

type Audit struct{ Changed time.Time }

type Checker interface {
	Check(ctx context.Context) error
}

// The page's other types travel here, so that the generator judges them.
//
//rpcgen:message
type Ledger struct {
	Account *Account
	Payment Payment
}
