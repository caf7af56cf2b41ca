package names

import (
	stdcontext "context"
	"fmt"
	stditer "iter"
	stdtime "time"

	stdrpc "github.com/rpcgen/rpcgen/runtime/rpc"
	gauges "github.com/rpcgen/rpcgen/testdata/golden/names/wire"
)

// Echo answers with its arguments, so that a mix-up of names shows.
type Echo struct{}

func (Echo) Pair(_ stdcontext.Context, done string, resp, stub int) (s string, unpack int, err gauges.Error) {
	return done, 10*resp + stub, err
}

func (Echo) Échange(_ stdcontext.Context, n node, o options, r req, c context) (_ rpc, err gauges.Error) {
	return rpc(1000*int(n.Value.(e).B.Bits) + 100*int(o[0].Millimetres) + 10*r.Δ + int(c)), err
}

func (Echo) target(_ stdcontext.Context, t stdtime.Time, s, err string) gauges.Error {
	return fmt.Errorf("%d %s %s", t.Unix(), s, err)
}

func (Echo) group(_ stdcontext.Context, nodes stditer.Seq2[node, gauges.Error]) (last node, err gauges.Error) {
	for last, err = range nodes {
	}
	return last, err
}

// Exercise calls every method of an Echo and returns the answers.
func Exercise(ctx stdcontext.Context, target stdrpc.Target) []any {
	client := NewOddClient(target)
	s, n, _ := client.Pair(ctx, "done", 1, 2)
	digits, _ := client.Échange(ctx, node{e{&byte{1}}}, options{{Millimetres: 2}}, req{3}, 4)
	last, _ := client.group(ctx, func(yield func(node, gauges.Error) bool) {
		var none gauges.Error
		yield(node{b(5)}, none)
	})
	return []any{s, n, digits, last, client.target(ctx, stdtime.Unix(6, 0), "s", "err")}
}
