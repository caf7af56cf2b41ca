package rig

import (
	"cmp"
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
	Loopback     = "127.0.0.1"
	AnyLocalPort = Loopback + ":0"
)

// A Job tells a child process what to run.
type Job struct {
	Entry Entry
	Load  Workload
	// Addrs are the servers', for the client, and Addr is the last of them.
	Addr  string
	Addrs []string
	// Host is the servers' address, if not loopback.
	Host string
	// Secrets and Profiles are folders.
	Secrets, Profiles string
	// Arrivals is for a server to count the messages that get no reply.
	Arrivals *Counter `json:"-"`
}

// AnyPort is where a server listens.
func (j Job) AnyPort() string { return cmp.Or(j.Host, Loopback) + ":0" }

// A usage is what one process measured. Only the client times calls.
type usage struct {
	Elapsed, CPU time.Duration
	Allocations  uint64
	Calls        int64
	P50, P99     time.Duration
}

// RunChild plays the process's role and returns true, if it is a child.
func (s Suite) RunChild() bool {
	role := os.Getenv(roleVariable)
	if role == "" {
		return false
	}
	log.SetPrefix(role + ": ")
	from, to := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var j Job
	Check(from.Decode(&j))
	if play := s.Roles[role]; play != nil {
		play(j, to)
	} else {
		contend(s.Contenders[j.Entry.Name], role, j, from, to)
	}
	// The other processes may still be measuring. The input ends if the parent dies.
	Must(io.Copy(io.Discard, os.Stdin))
	return true
}

func contend(c Contender, role string, j Job, from *json.Decoder, to *json.Encoder) {
	m := &meter{epoch: time.Now()}
	switch {
	case role == serverRole:
		j.Arrivals = &m.untimed
		j.Addr = c.Serve(j)
	case c.Flow != nil:
		c.Flow(j, &m.untimed)
		// The warm-up starts once the connections are made.
		for m.untimed.total.Load() == 0 {
			time.Sleep(time.Millisecond)
		}
	default:
		c.Drive(j, newSlots(j.Load, m))
	}
	Check(to.Encode(j.Addr))

	var duration time.Duration
	Check(from.Decode(&duration))
	stopProfiling := func() {}
	if j.Profiles != "" {
		stopProfiling = profile(filepath.Join(j.Profiles, fmt.Sprintf("%v.%v.%s", j.Entry, j.Load, role)))
	}
	u := measure(m, duration)
	stopProfiling()
	Check(to.Encode(u))
}

func measure(m *meter, duration time.Duration) usage {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start, cpu := time.Now(), CPUTime()
	m.untimed.total.Store(0)
	m.on.Store(true)
	time.Sleep(duration)
	m.on.Store(false)
	u := usage{Calls: m.untimed.total.Load(), Elapsed: time.Since(start), CPU: CPUTime() - cpu}
	runtime.ReadMemStats(&after)
	u.Allocations = after.Mallocs - before.Mallocs
	u.Calls, u.P50, u.P99 = u.Calls+m.calls(), m.percentile(50), m.percentile(99)
	return u
}

func profile(prefix string) (stop func()) {
	Check(os.MkdirAll(filepath.Dir(prefix), 0o777))
	cpu := Must(os.Create(prefix + ".cpu.pprof"))
	Check(pprof.StartCPUProfile(cpu))
	return func() {
		pprof.StopCPUProfile()
		Check(cpu.Close())
		allocs := Must(os.Create(prefix + ".allocs.pprof"))
		Check(pprof.Lookup("allocs").WriteTo(allocs, 0))
		Check(allocs.Close())
	}
}
