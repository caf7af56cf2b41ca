package main

import (
	"maps"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func TestMain(m *testing.M) {
	if !suite.RunChild() {
		m.Run()
	}
}

func TestEveryContenderEchoes(t *testing.T) {
	if err := suite.Try(t.Context(), rig.Workload{Bytes: 100, InFlight: 4}); err != nil {
		t.Fatal(err)
	}
}

func TestCallsCrossAChainOnSeveralConnections(t *testing.T) {
	chains := rig.Suite{Contenders: maps.Clone(contenders)}
	maps.DeleteFunc(chains.Contenders, func(name string, _ rig.Contender) bool { return !strings.HasSuffix(name, "-chain") })
	if err := chains.Try(t.Context(), rig.Workload{Bytes: 100, InFlight: 4, Connections: 2, Members: 2}); err != nil {
		t.Fatal(err)
	}
}
