package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

const (
	hubRole, agentsRole = "hub", "agents"
	recoveryTarget      = 15 * time.Second
)

// Agent is what the hub calls.
//
//rpcgen:service
type Agent interface {
	// Report returns the agent's number.
	Report(ctx context.Context, probe Probe) (int, error)
}

type agent int

func (a agent) Report(context.Context, Probe) (int, error) { return int(a), nil }

// A Probe counts how often it is encoded.
type Probe struct{ Text string }

var encodings atomic.Int64

func (p Probe) MarshalBinary() ([]byte, error) {
	encodings.Add(1)
	return []byte(p.Text), nil
}

func (p *Probe) UnmarshalBinary(data []byte) error {
	p.Text = string(data)
	return nil
}

// playAgents runs each agent as a node of its own, with its own connection.
func playAgents(j rig.Job, _ *json.Encoder) {
	for i := range j.Load.Members {
		node := echo.NewNode(j)
		RegisterAgent(node, agent(i), rpc.OnLoop)
		node.Peer(j.Addr).KeepConnected()
	}
}

// playHub reports its address; then, when every agent has answered one broadcast,
// how often that was encoded; and then its bytes of memory for each agent.
func playHub(j rig.Job, parent *json.Encoder) {
	node := echo.NewNode(j)
	before := memoryInUse()
	rig.Check(node.Listen(j.Addr))
	rig.Check(parent.Encode(node.Addr()))
	for node.Callers().Len() < j.Load.Members || !allAnswer(node, j.Load.Members) {
		time.Sleep(20 * time.Millisecond)
	}
	rig.Check(parent.Encode(encodings.Load()))
	rig.Check(parent.Encode((memoryInUse() - before) / float64(j.Load.Members)))
}

func allAnswer(hub *rpc.Node, agents int) bool {
	encodings.Store(0)
	answered := make([]bool, agents)
	for reply := range NewAgentBroadcast(hub.Callers()).Report(context.Background(), Probe{"status"}).Seq(context.Background()) {
		if reply.Err == nil {
			answered[reply.Value] = true
		}
	}
	return !slices.Contains(answered, false)
}

// memoryInUse is what the Go runtime holds from the system after collecting: heap,
// stacks and its own records. It leaves out the kernel's buffers.
func memoryInUse() float64 {
	runtime.GC() // pools take two collections to empty
	debug.FreeOSMemory()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.Sys - m.HeapReleased)
}

type hubSample struct {
	bytesEach float64
	encodings int64
	recovery  time.Duration // from the killing of the hub
}

func sampleHub(ctx context.Context, j rig.Job) (s hubSample, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	j.Addr = rig.AnyLocalPort
	hub, err := rig.Start(ctx, hubRole, j)
	if err != nil {
		return s, err
	}
	defer hub.Kill()
	if err := hub.Hear(&j.Addr); err != nil {
		return s, err
	}
	agents, err := rig.Start(ctx, agentsRole, j)
	if err != nil {
		return s, err
	}
	defer agents.Kill()
	if err := errors.Join(hub.Hear(&s.encodings), hub.Hear(&s.bytesEach)); err != nil {
		return s, err
	}

	killed := time.Now()
	hub.Kill()
	successor, err := rig.Start(ctx, hubRole, j)
	if err != nil {
		return s, err
	}
	defer successor.Kill()
	err = errors.Join(successor.Hear(new(string)), successor.Hear(new(int64)))
	s.recovery = time.Since(killed)
	return s, err
}

func compareHubs(ctx context.Context, w io.Writer, agents, rounds int) error {
	secrets, err := rig.NewSecrets()
	if err != nil {
		return err
	}
	defer os.RemoveAll(secrets)
	rows := []struct {
		entry     rig.Entry
		bytes     []float64
		encodings []int64
		recovery  []time.Duration
	}{{entry: rig.Entry{Name: "rpcgen"}}, {entry: rig.Entry{Name: "rpcgen", Options: []string{rig.TCP}}}}
	for range rounds {
		for i := range rows {
			r := &rows[i]
			s, err := sampleHub(ctx, rig.Job{Entry: r.entry, Load: rig.Workload{Members: agents}, Secrets: secrets})
			if err != nil {
				return fmt.Errorf("%v with %d agents: %w", r.entry, agents, err)
			}
			r.bytes, r.encodings, r.recovery = append(r.bytes, s.bytesEach), append(r.encodings, s.encodings), append(r.recovery, s.recovery)
		}
	}

	fmt.Fprintf(w, "\n| agents | contender | server's KiB each | encodings of a broadcast | all answer after a restart | slowest | within %v |\n", recoveryTarget)
	fmt.Fprintln(w, "|--:|---|--:|--:|--:|--:|---|")
	for _, r := range rows {
		recovery, verdict := rig.Median(r.recovery), "yes"
		if recovery > recoveryTarget {
			verdict = "NO"
		}
		fmt.Fprintf(w, "| %d | %v | %.0f | %d | %.1f s | %.1f s | %s |\n",
			agents, r.entry, rig.Median(r.bytes)/1024, slices.Max(r.encodings), recovery.Seconds(), slices.Max(r.recovery).Seconds(), verdict)
	}
	return nil
}
