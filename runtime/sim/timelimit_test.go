package sim_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestTimeLimitSetsHowLongARunMayLast(t *testing.T) {
	anHour := func(w *sim.World) {
		w.Client("sleeper", func(ctx context.Context, _ *rpc.Node) error { return loop.Sleep(ctx, time.Hour) })
	}
	sim.Run(t, anHour, sim.Seeds(1), sim.TimeLimit(2*time.Hour))
	report := sim.Run(t, anHour, sim.Seeds(1), sim.TimeLimit(30*time.Minute), sim.MustFail())
	if report.Failure == nil || !strings.Contains(report.Failure.Message, "after 30m0s") {
		t.Errorf("the failure is %+v", report.Failure)
	}
}

func TestATestThatPollsForEverFails(t *testing.T) {
	out, again := failInChild(t, func() {
		sim.Run(t, func(w *sim.World) {
			for {
				w.Sleep(time.Second)
			}
		})
	})
	if again != nil {
		wantText(t, out, "seed 1 fails after ", "seed 1 fails: the run has not ended", "timelimit_test.go")
	}
}
