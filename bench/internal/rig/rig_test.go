package rig

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestPercentiles(t *testing.T) {
	m := new(meter)
	m.record(time.Hour)
	m.on.Store(true)
	for i := range time.Duration(1000) {
		m.record((i + 1) * time.Microsecond)
	}
	if m.calls() != 1000 {
		t.Errorf("counted %d calls, want 1000", m.calls())
	}
	for p, want := range map[int64]float64{50: 500e3, 99: 990e3} {
		if got := m.percentile(p); math.Abs(float64(got)/want-1) > 0.01 {
			t.Errorf("p%d is %v, want %v", p, got, time.Duration(want))
		}
	}
}

func TestTargetsUseMediansAndTheFastestRival(t *testing.T) {
	load := Workload{Bytes: 64, InFlight: 64}
	targets := []Target{
		{load, "rpcgen", 2, Rivals{"the best peer", []string{"grpc", "grpc+tuned", "nats", "netrpc", "drpc", "connect"}}},
		{load, "rpcgen", 5, Rivals{"gRPC", []string{"grpc", "grpc+tuned"}}},
		{load, "absent", 5, Rivals{"gRPC", []string{"grpc"}}},
	}
	at := func(name string, rates ...float64) row {
		r := row{entry: Entry{Name: name}, load: load}
		for _, rate := range rates {
			r.samples = append(r.samples, Sample{Rate: rate})
		}
		return r
	}
	var out strings.Builder
	printTargets(&out, []row{at("rpcgen", 900, 100, 1), at("grpc", 10), at("grpc+tuned", 20, 30), at("nats", 40), at("floor", 1000)}, targets)
	want := `
| workload | contender | against | target | measured | holds |
|---|---|---|--:|--:|---|
| 64x64 | rpcgen | the best peer (nats) | 2x | 2.50x | so far; not run: netrpc, drpc, connect |
| 64x64 | rpcgen | gRPC (grpc+tuned) | 5x | 4.00x | NO |
`
	if out.String() != want {
		t.Errorf("got%swant%s", out.String(), want)
	}
}

func TestPatterns(t *testing.T) {
	s := Suite{Patterns: []string{"fanin"}}
	for text, want := range map[string]Workload{
		"fanin:64x2":       {Pattern: "fanin", Bytes: 64, InFlight: 2},
		"fanin:64x4on2@3":  {Pattern: "fanin", Bytes: 64, InFlight: 4, Connections: 2, Members: 3},
		"local-fanin:64x2": {Pattern: "fanin", Local: true, Bytes: 64, InFlight: 2},
	} {
		if got, err := s.parseWorkload(text); got != want || err != nil || got.String() != text {
			t.Errorf("%q is read as %#v, %v", text, got, err)
		}
	}
	for _, text := range []string{"64x2", "fanout:64x2", "local-:64x2", "fanin:"} {
		if w, err := s.parseWorkload(text); err == nil {
			t.Errorf("workload %q is read as %v", text, w)
		}
	}
}

func TestATallyTakesEachMessageOnceAndInOrder(t *testing.T) {
	var c Counter
	tally, message := c.NewTally(16, 100, 2), make([]byte, 16)
	for n := range uint64(tallyBatch) {
		Number(message, n)
		if err := tally.Add(message); err != nil {
			t.Fatal(err)
		}
	}
	if got := c.total.Load(); got != 2*tallyBatch {
		t.Errorf("counted %d, want %d", got, 2*tallyBatch)
	}
	for _, n := range []uint64{tallyBatch - 1, tallyBatch + 1} {
		if Number(message, n); tally.Add(message) == nil {
			t.Errorf("took message %d after %d others", n, tallyBatch)
		}
	}
	if Number(message, tallyBatch); tally.Add(message[:15]) == nil {
		t.Error("took a short message")
	}
}

func TestBadArguments(t *testing.T) {
	s := Suite{Contenders: map[string]Contender{"netrpc": {}, "grpc": {Options: []string{Tuned}}}}
	for _, text := range []string{"", "64", "64x", "x1", "7x1", "64x0", "64x1x1", "64x1@", "64x1@0", "64x1on", "64x1on0", "64x1on2", "fanin:64x1", "local:64x1"} {
		if w, err := s.parseWorkload(text); err == nil {
			t.Errorf("workload %q is read as %v", text, w)
		}
	}
	for _, text := range []string{"", "thrift", "netrpc+tuned", "grpc+"} {
		if e, err := s.parseEntry(text); err == nil {
			t.Errorf("contender %q is read as %v", text, e)
		}
	}
}
