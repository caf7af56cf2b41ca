package main

import (
	"testing"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func TestMain(m *testing.M) {
	if !suite.RunChild() {
		m.Run()
	}
}

func TestEveryContenderDelivers(t *testing.T) {
	if err := suite.Try(t.Context(), rig.Workload{Bytes: 100, InFlight: 64}); err != nil {
		t.Fatal(err)
	}
}
