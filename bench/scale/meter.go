package main

import (
	"runtime"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// A cost is for one unit of a job.
type cost struct{ Nanoseconds, Bytes float64 }

// A meter sums a job's CPU time from start on, and notes its memory at peak.
type meter struct {
	since, cpu time.Duration
	base, held int64
}

// liveMemory counts heap and stacks. It takes two collections to empty the pools.
func liveMemory() int64 {
	runtime.GC()
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc + m.StackInuse)
}

func (m *meter) start() { m.base, m.since = liveMemory(), rig.CPUTime() }

func (m *meter) peak() {
	m.cpu += rig.CPUTime() - m.since
	m.held = liveMemory() - m.base
	m.since = rig.CPUTime()
}

func (m *meter) stop(units int) cost {
	m.cpu += rig.CPUTime() - m.since
	return cost{float64(m.cpu) / float64(units), float64(m.held) / float64(units)}
}

// idleShare returns the percentage of a core that the process uses while it is left alone.
func idleShare(watch time.Duration) float64 {
	runtime.GC()
	time.Sleep(watch / 2)
	start, cpu := time.Now(), rig.CPUTime()
	time.Sleep(watch)
	return 100 * float64(rig.CPUTime()-cpu) / float64(time.Since(start))
}
