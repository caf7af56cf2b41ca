package main

import (
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestEveryContenderEchoes(t *testing.T) {
	p := plan{workloads: []workload{{100, 4}}, rounds: 1, duration: 300 * time.Millisecond}
	for _, name := range slices.Sorted(maps.Keys(contenders)) {
		p.entries = append(p.entries, entry{Name: name})
		if options := contenders[name].options; options != nil {
			p.entries = append(p.entries, entry{name, options})
		}
	}
	// A sample fails on a wrong reply, and when there is none.
	rows, err := p.run(t.Context(), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rows {
		if s := r.samples[0]; s.p50 > s.p99 || s.cpu <= 0 {
			t.Errorf("%v measured %+v", r.entry, s)
		}
	}
}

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
	at := func(name string, rates ...float64) row {
		r := row{entry: must(parseEntry(name)), load: workload{64, 64}}
		for _, rate := range rates {
			r.samples = append(r.samples, sample{rate: rate})
		}
		return r
	}
	var out strings.Builder
	printTargets(&out, []row{at("rpcgen", 900, 100, 1), at("grpc", 10), at("grpc+tuned", 20, 30), at("nats", 40), at("floor", 1000)})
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

func TestBadArguments(t *testing.T) {
	for _, text := range []string{"", "64", "64x", "x1", "7x1", "64x0", "64x1x1"} {
		if w, err := parseWorkload(text); err == nil {
			t.Errorf("workload %q is read as %v", text, w)
		}
	}
	for _, text := range []string{"", "thrift", "netrpc+tuned", "grpc+"} {
		if e, err := parseEntry(text); err == nil {
			t.Errorf("contender %q is read as %v", text, e)
		}
	}
}
