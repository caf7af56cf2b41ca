package sim_test

import (
	"runtime"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/sim"
)

// A wait on a channel points into its goroutine's stack, which a deferred call can move once the wait has been ended.
// The collector stops the process if it finds the old address.
func TestEndedWaitsLeaveTheCollectorNoBadPointer(t *testing.T) {
	if !sim.HasOverlay() {
		t.Skip(`this test needs "go tool rpcgen test"`)
	}
	collections := 0
	sim.Run(t, func(w *sim.World) {
		w.Node("waiter", func(*sim.Node) {
			go func() {
				defer func() {
					growStack(20 * int(w.Seed()%10)) // one move leaves the old stack unused
					runtime.GC()
					collections++
				}()
				got := <-make(chan [40_000]byte)
				w.Errorf("received %d", got[0])
			}()
		})
	}, sim.Seeds(10), sim.OneProcess())
	if collections < 10 {
		t.Errorf("only %d of the goroutines were ended", collections)
	}
}

func growStack(kilobytes int) byte {
	var frame [1024]byte
	if kilobytes > 0 {
		frame[kilobytes%len(frame)] = growStack(kilobytes - 1)
	}
	return frame[kilobytes/2]
}
