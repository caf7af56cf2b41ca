package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func TestMain(m *testing.M) {
	if !suite.RunChild() {
		m.Run()
	}
}

func TestEveryContenderReachesAQuorum(t *testing.T) {
	if err := suite.Try(t.Context(), rig.Workload{Bytes: 100, InFlight: 4, Members: 3}); err != nil {
		t.Fatal(err)
	}
}

func TestAgentsComeBackAndABroadcastIsEncodedOnce(t *testing.T) {
	var out strings.Builder
	if err := compareHubs(t.Context(), &out, 25, 1); err != nil {
		t.Fatal(err)
	}
	if rows := regexp.MustCompile(`\| 25 \| \S+ \| -?\d+ \| 1 \|`).FindAllString(out.String(), -1); len(rows) != 2 {
		t.Errorf("want one encoding on both transports:%s", &out)
	}
}
