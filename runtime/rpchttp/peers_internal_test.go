package rpchttp

import (
	"testing"

	"github.com/rpcgen/rpcgen/internal/observe"
)

func TestBriefCallersAreBoundedAndDisplaceNoDeadPeer(t *testing.T) {
	var g gonePeers
	g.add(observe.PeerState{Addr: "callee", Dialled: true, Phase: observe.Lost})
	g.add(observe.PeerState{Addr: "caller", Phase: observe.Lost})
	for i := range uint64(10 * keptGone) {
		g.add(observe.PeerState{Incarnation: i + 1, Phase: observe.HungUp})
	}
	if rows := g.rows(nil); len(rows) < keptGone || len(rows) > 2*keptGone || rows[0].Addr != "callee" || rows[1].Addr != "caller" {
		t.Errorf("there are %d rows, and the first are %+v", len(rows), rows[:2])
	}
}
