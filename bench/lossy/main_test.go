//go:build linux

package main

import (
	"os"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func TestMain(m *testing.M) {
	runChild()
	m.Run()
}

func TestEveryContenderAnswersOnLoopback(t *testing.T) {
	secrets, err := rig.NewSecrets()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(secrets) })
	for _, entry := range append(entries, quicAlone) {
		t.Run(entry.String(), func(t *testing.T) {
			t.Parallel()
			job := rig.Job{Entry: entry, Load: load, Addr: rig.AnyLocalPort, Secrets: secrets}
			s, err := trial{Job: job, Bulk: true, Duration: 400 * time.Millisecond}.run(nil, nil)
			if err != nil || s.Rate <= 0 || s.Value <= 0 || s.P50 > s.P99 {
				t.Errorf("measured %+v, %v", s, err)
			}
		})
	}
}
