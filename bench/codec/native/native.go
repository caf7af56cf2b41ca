// Package native holds the benchmark's schemas as Go types.
package native

//go:generate go tool rpcgen .

//rpcgen:message
type Record struct {
	ID      uint64
	Name    string
	Email   string
	Age     int32
	Active  bool
	Score   float64
	Created int64
}

type Address struct {
	Street   string
	City     string
	Postcode string
	Country  string
}

type Line struct {
	SKU      string
	Title    string
	Quantity int32
	Cents    int64
}

//rpcgen:message
type Order struct {
	ID        uint64
	Customer  Record
	Shipping  Address
	Billing   *Address
	Lines     []Line
	Coupons   []string
	Labels    map[string]string
	Signature []byte
}

//rpcgen:message
type Table struct {
	Rows []Record
}

//rpcgen:message
type Series struct {
	Times   []int64
	Values  []float64
	Counts  []uint32
	Weights []float32
}
