package main

import (
	"io"
	"testing"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func TestMain(m *testing.M) {
	if !suite.RunChild() {
		m.Run()
	}
}

func TestEveryContenderPassesMessagesInOrder(t *testing.T) {
	for _, load := range []rig.Workload{
		{Pattern: pingPong, Bytes: 100, InFlight: 64},
		{Pattern: fanIn, Local: true, Bytes: 100, InFlight: 64},
	} {
		if err := suite.Try(t.Context(), load); err != nil {
			t.Error(err)
		}
	}
}

func TestSelectiveReceiveKeepsWhatItSkips(t *testing.T) {
	if err := compareSelections(t.Context(), io.Discard, 100, 1); err != nil {
		t.Fatal(err)
	}
}
