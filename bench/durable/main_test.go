package main

import (
	"context"
	"testing"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func TestMain(m *testing.M) {
	if !suite.RunChild() {
		defer startPostgres(context.Background())()
		m.Run()
	}
}

func TestEveryContenderAddsUp(t *testing.T) {
	if err := suite.Try(t.Context(), rig.Workload{Bytes: 64, InFlight: 16}); err != nil {
		t.Fatal(err)
	}
}

// A kill would take a whole lease.
func TestTheStudiesMeasure(t *testing.T) {
	for name, study := range map[string]rig.Study{"memory": studyMemory(1000, 200), "takeover": studyTakeover(shutdown)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			figures, err := study.Run(t.Context(), 1)
			if err != nil || len(figures) == 0 {
				t.Fatal(figures, err)
			}
			for _, f := range figures {
				if f.Samples[0].Value <= 0 {
					t.Errorf("measured %v", f)
				}
			}
		})
	}
}

func TestAnAuditFindsLostAndDoubledWrites(t *testing.T) {
	for second, sound := range map[int64]bool{1: false, 2: true, 3: false} {
		var a audit
		_ = a.check(func() (int64, error) { return 1, nil })
		if err := a.check(func() (int64, error) { return second, nil }); (err == nil) != sound {
			t.Errorf("for a second total of %d, got %v", second, err)
		}
	}
}
