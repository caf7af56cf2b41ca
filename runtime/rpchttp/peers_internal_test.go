package rpchttp

import (
	"testing"

	"github.com/rpcgen/rpcgen/internal/engine"
)

func TestBriefCallersAreBoundedAndDisplaceNoDeadPeer(t *testing.T) {
	var g gonePeers
	g.add(engine.PeerState{Addr: "callee", Dialled: true, Phase: engine.Lost})
	g.add(engine.PeerState{Addr: "caller", Phase: engine.Lost})
	for i := range uint64(10 * keptGone) {
		g.add(engine.PeerState{Incarnation: i + 1, Phase: engine.HungUp})
	}
	if rows := g.rows(nil); len(rows) < keptGone || len(rows) > 2*keptGone || rows[0].Addr != "callee" || rows[1].Addr != "caller" {
		t.Errorf("there are %d rows, and the first are %+v", len(rows), rows[:2])
	}
}
