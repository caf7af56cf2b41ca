package conformance

//go:generate go tool rpcgen .

// A Note is what the tests publish.
//
//rpcgen:message
type Note struct {
	N int
	// Parity is "odd" or "even".
	Parity string
}
