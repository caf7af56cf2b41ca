//go:build linux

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

func TestEveryContenderEchoesOnLoopback(t *testing.T) {
	for _, pattern := range []string{"loopback-2000", "slow"} {
		if err := suite.Try(t.Context(), rig.Workload{Pattern: pattern, Bytes: 4000, InFlight: 8}); err != nil {
			t.Error(err)
		}
	}
}
