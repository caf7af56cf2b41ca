//go:build race

package sim_test

import (
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestADataRaceBetweenGoroutinesIsReported(t *testing.T) {
	needOverlay(t)
	out, again := failInChild(t, func() {
		sim.Run(t, func(w *sim.World) {
			w.Node("a", func(*sim.Node) {
				count := 0
				for i := range 2 {
					go func() { time.Sleep(time.Duration(1+i) * time.Millisecond); count++ }()
				}
			})
		}, few)
	})
	if again != nil {
		wantText(t, out, "DATA RACE", "race_test.go", "go tool rpcgen test -race ", "-sim.replay=")
	}
}
