// Package values makes the realistic messages of the benchmarks.
package values

import (
	"fmt"
	"math/rand/v2"

	"github.com/rpcgen/rpcgen/bench/codec/native"
)

var (
	givenNames  = []string{"Ada", "Grace", "Edsger", "Barbara", "Niklaus", "Margaret", "Ken"}
	familyNames = []string{"Okafor", "Lindqvist", "Tanaka", "Moreau", "Papadopoulos", "Li"}
)

func Record(r *rand.Rand) native.Record {
	given, family := givenNames[r.IntN(len(givenNames))], familyNames[r.IntN(len(familyNames))]
	return native.Record{
		ID:      r.Uint64N(1 << 32),
		Name:    given + " " + family,
		Email:   fmt.Sprintf("%s.%s%d@example.com", given, family, r.IntN(100)),
		Age:     18 + r.Int32N(70),
		Active:  r.IntN(4) > 0,
		Score:   100 * r.Float64(),
		Created: 1_700_000_000 + r.Int64N(1e8),
	}
}

func Order(r *rand.Rand, lines int) native.Order {
	o := native.Order{
		ID:        r.Uint64N(1 << 40),
		Customer:  Record(r),
		Shipping:  native.Address{Street: "14 Harbour Street", City: "Wellington", Postcode: "6011", Country: "NZ"},
		Billing:   &native.Address{Street: "Level 3, 220 Queen Street", City: "Auckland", Postcode: "1010", Country: "NZ"},
		Coupons:   []string{"WELCOME10", "FREESHIP"},
		Labels:    map[string]string{"channel": "web", "campaign": "spring", "priority": "normal"},
		Signature: make([]byte, 32),
	}
	for i := range lines {
		o.Lines = append(o.Lines, native.Line{
			SKU:      fmt.Sprintf("SKU-%06d", r.IntN(1e6)),
			Title:    fmt.Sprintf("Stainless steel widget, size %d", i),
			Quantity: 1 + r.Int32N(5),
			Cents:    r.Int64N(100_000),
		})
	}
	return o
}

func Table(r *rand.Rand) (t native.Table) {
	for range 10_000 {
		t.Rows = append(t.Rows, Record(r))
	}
	return t
}

func Series(r *rand.Rand) (s native.Series) {
	for i := range int64(1000) {
		s.Times = append(s.Times, 1_700_000_000_000+1000*i+r.Int64N(1000))
		s.Values = append(s.Values, r.NormFloat64())
		s.Counts = append(s.Counts, r.Uint32N(1<<(1+r.IntN(20))))
		s.Weights = append(s.Weights, r.Float32())
	}
	return s
}
