// Package names declares what generated code would like to use.
package names

import (
	stdcontext "context"
	stditer "iter"
	stdtime "time"

	gauges "github.com/rpcgen/rpcgen/testdata/golden/names/wire"
)

type (
	byte    struct{ Bits uint8 }
	error   struct{ Text string }
	context int
	rpc     int
	time    stdtime.Time
)

const nil, true, len, new, make, append, iter, stub = 0, 0, 0, 0, 0, 0, 0, 0

var encodeByte, odd_, odd_Échange, oddÉchangeRequest int

//rpcgen:union
type v interface{ isV() }

type (
	e      struct{ B *byte }
	d      struct{ Err []*error }
	member struct{ When time }
	b      int
)

func (e) isV()      {}
func (*d) isV()     {}
func (member) isV() {}
func (b) isV()      {}

type (
	node    struct{ Value v }
	options []gauges.Gauge
	req     struct{ Δ int }
)

//rpcgen:service
type Odd interface {
	gauges.Base[string]
	//rpcgen:idempotent
	Échange(c stdcontext.Context, ctx node, odd_Échange2 options, _ req, arg3 context) (rpc, gauges.Error)
	target(ctx stdcontext.Context, time stdtime.Time, s, err string) gauges.Error
	group(in stdcontext.Context, impl stditer.Seq2[node, gauges.Error]) (node, gauges.Error)
}

//rpcgen:service
type odd interface {
	Close(stdcontext.Context) gauges.Error
	Size(stdcontext.Context) (struct{ Width, Height int }, gauges.Error)
}
