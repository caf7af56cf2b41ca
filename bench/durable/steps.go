package main

import (
	"fmt"
	"log"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// stepsEach is the length of a workflow. Each step adds one to what the last returned.
const stepsEach = 10

// A workflowFunc runs a new workflow to its end.
type workflowFunc func(id string, input int64) (int64, error)

// flowSteps returns a Flow function that keeps the workload's number of workflows running. Their steps call count.
func flowSteps(start func(j rig.Job, count func()) workflowFunc) func(rig.Job, *rig.Counter) {
	return func(j rig.Job, steps *rig.Counter) {
		run := start(j, steps.Add)
		var last atomic.Int64
		for range j.Load.InFlight {
			go func() {
				for {
					n := last.Add(1)
					if got := rig.Must(run(fmt.Sprintf("%010d", n), n)); got != n+stepsEach {
						log.Fatalf("workflow %d returned %d", n, got)
					}
				}
			}()
		}
	}
}
