package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"
)

const (
	roleVariable = "RPCBENCH_ROLE"
	serverRole   = "server"
	clientRole   = "client"
	anyLocalPort = "127.0.0.1:0"
)

// A job tells a child process what to run.
type job struct {
	Entry entry
	Load  workload
	// Addr is the server's, for the client.
	Addr string
	// Secrets and Profiles are folders.
	Secrets, Profiles string
}

// A usage is what one process measured. Only the client counts calls.
type usage struct {
	Elapsed, CPU time.Duration
	Allocations  uint64
	Calls        int64
	P50, P99     time.Duration
}

func (u usage) cpuShare() float64 { return u.CPU.Seconds() / u.Elapsed.Seconds() }

func runChild(role string) {
	from, to := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var j job
	check(from.Decode(&j))
	log.SetPrefix(role + ": ")

	m := &meter{epoch: time.Now()}
	if c := contenders[j.Entry.Name]; role == serverRole {
		j.Addr = c.serve(j)
	} else {
		c.drive(j, newSlots(j.Load, m))
	}
	check(to.Encode(j.Addr))

	var duration time.Duration
	check(from.Decode(&duration))
	stopProfiling := func() {}
	if j.Profiles != "" {
		stopProfiling = profile(filepath.Join(j.Profiles, fmt.Sprintf("%v.%v.%s", j.Entry, j.Load, role)))
	}
	u := measure(m, duration)
	stopProfiling()
	check(to.Encode(u))

	// The other process may still be measuring. The input ends if the parent dies.
	must(io.Copy(io.Discard, os.Stdin))
}

func measure(m *meter, duration time.Duration) usage {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start, cpu := time.Now(), cpuTime()
	m.on.Store(true)
	time.Sleep(duration)
	m.on.Store(false)
	u := usage{Elapsed: time.Since(start), CPU: cpuTime() - cpu}
	runtime.ReadMemStats(&after)
	u.Allocations = after.Mallocs - before.Mallocs
	u.Calls, u.P50, u.P99 = m.calls(), m.percentile(50), m.percentile(99)
	return u
}

func profile(prefix string) (stop func()) {
	check(os.MkdirAll(filepath.Dir(prefix), 0o777))
	cpu := must(os.Create(prefix + ".cpu.pprof"))
	check(pprof.StartCPUProfile(cpu))
	return func() {
		pprof.StopCPUProfile()
		check(cpu.Close())
		allocs := must(os.Create(prefix + ".allocs.pprof"))
		check(pprof.Lookup("allocs").WriteTo(allocs, 0))
		check(allocs.Close())
	}
}
