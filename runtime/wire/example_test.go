package wire_test

import (
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/wire"
	ledger "github.com/rpcgen/rpcgen/testdata/golden/ledger/v1"
	newer "github.com/rpcgen/rpcgen/testdata/golden/ledger/v2"
)

// Entry is marked //rpcgen:message, so EntryCodec is generated.
func ExampleCodec() {
	data, err := ledger.EntryCodec().Marshal(ledger.Entry{Account: "rent", Cents: 95000})
	if err != nil {
		panic(err)
	}
	entry, err := ledger.EntryCodec().Unmarshal(data)
	fmt.Println(len(data), entry.Account, entry.Cents, err)

	_, err = ledger.EntryCodec().Decode(data, wire.Options{MaxSize: 8})
	fmt.Println(errors.Is(err, wire.ErrTooLarge))
	// Output:
	// 10 rent 95000 <nil>
	// true
}

// The older Envelope has no Hops, but it has a wire.Unknown field.
func ExampleUnknown() {
	data, _ := newer.EnvelopeCodec().Marshal(newer.Envelope{To: "a", Hops: []int32{1, 2}})

	old, _ := ledger.EnvelopeCodec().Unmarshal(data)
	old.To = "b"
	data, _ = ledger.EnvelopeCodec().Marshal(old)

	envelope, _ := newer.EnvelopeCodec().Unmarshal(data)
	fmt.Println(envelope.To, envelope.Hops)
	// Output: b [1 2]
}
