package transport_test

import (
	"testing"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestSmallCallsLeaveARoadThatLosesAPacket(t *testing.T) {
	isolated(t, func() {
		l := &lab{T: t, key: rpc.NewKey()}
		peer := l.logging().Peer(l.serve("127.0.0.1:7000", nil).Addr())
		l.callUntil(movedToTCP, echo(peer, 10))
		// One packet is dropped, which TCP repeats before the road counts as stalled.
		command(t, "nft", "table inet t { chain c { type filter hook input priority 0; tcp dport 7000 tcp flags psh limit rate 1/hour burst 1 packets drop; }; }")
		l.callUntil(backOnQUIC, echo(peer, 1000))
	})
}
