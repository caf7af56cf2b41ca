package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func rates(entry string, rates ...float64) rig.Figure {
	f := rig.Figure{Entry: entry}
	for _, rate := range rates {
		f.Samples = append(f.Samples, rig.Sample{Rate: rate})
	}
	return f
}

var figures = []rig.Figure{
	rates("ours", 900, 950, 1090), rates("ours+tcp", 4000), rates("floor", 1000),
	rates("slow", 500, 400, 9000), rates("fast", 2000),
}

func TestVerdicts(t *testing.T) {
	for want, r := range map[string]row{
		"950/s | 4,000/s | fast 2,000/s | 0.47x | 2.00x | 1x: **NO** | 1x: yes | 10 / 0 / 0 |": both("", "ours", "slow", "fast"),
		"| 0.9x floor (is 0.95x): yes | 1x: yes |":                                             both("", "ours", "fast").withFloor(),
		"| 1.90x | 8.00x | 1x: yes |":                                                          both("", "ours", "slow").withFloor(),
		"| 1.2x slow (is 1.90x): yes | 3x: **NO** |":                                           both("", "ours", "slow", "fast").aim(times(1.2, "slow"), times(3)),
		"| 1.05 ms | 250 µs | fast 500 µs | 0.48x | 2.00x | 1x: **NO** |  |":                   both("", "ours", "slow", "fast").by(timeForEach).aim(target{}, target{none: true}),
		"| at most 1 ms: **NO** | at most 1 ms: yes |":                                         both("", "ours").by(timeForEach).aim(target{atMost: 1e6}, target{atMost: 1e6}),
	} {
		res, err := r.judge(figures)
		if err != nil {
			t.Fatal(err)
		}
		if got := res.line(); !strings.Contains(got, want) || strings.Count(got, "|") != strings.Count(header, "|")/2 {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if _, err := both("", "ours", "absent").judge(figures); err == nil {
		t.Error("a row was judged without its peer")
	}
}

func TestAContenderThatMeasuredNothingGetsNoVerdict(t *testing.T) {
	all := append([]rig.Figure{rates("stuck", 0), {Entry: "timed", Samples: []rig.Sample{{P99: 1}}}}, figures...)
	for name, r := range map[string]row{
		"a peer":        single("", "ours", "stuck"),
		"a peer's time": single("", "ours", "stuck").by(timeForEach),
		"the floor":     single("", "ours", "fast").above("stuck"),
		"our latency":   single("", "ours", "timed").by(p99),
	} {
		if res, err := r.judge(all); err == nil {
			t.Errorf("without %s the row is %s", name, res.line())
		}
	}
}

func TestTheChartHasLosingRowsOnALogScale(t *testing.T) {
	res, err := both("a <b> & c", "ours", "fast").judge(append([]rig.Figure{rates("ours", 1000)}, figures...))
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"text"`
		Boxes []struct {
			X     float64 `xml:"x,attr"`
			Width float64 `xml:"width,attr"`
			Fill  string  `xml:"fill,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal(drawChart([]result{res}), &svg); err != nil {
		t.Fatal(err)
	}
	bars := map[string][2]float64{}
	for _, b := range svg.Boxes {
		bars[b.Fill] = [2]float64{b.X, b.Width}
	}
	half, double := bars[barColours[0]], bars[barColours[1]]
	if half[1] == 0 || half[1] != double[1] || half[0]+half[1] != double[0] || !slices.Contains(svg.Texts, res.name) {
		t.Errorf("0.5x is at %v, 2x at %v, and the texts are %q", half, double, svg.Texts)
	}
}

func TestChoosingRowsLeavesOutOtherContenders(t *testing.T) {
	chosen, err := choose(trials, "futures")
	if err != nil || len(chosen) != 1 {
		t.Fatal(chosen, err)
	}
	got := strings.Join(chosen[0].flags(chosen[0], pace{1, time.Second}), " ")
	if want := "-c rpcgen-future,rpcgen-future+tcp,grpc-stream+tuned -w 64x1024 -d 1s -warmup 500ms"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, pattern := range []string{"(", "no such row"} {
		if _, err := choose(trials, pattern); err == nil {
			t.Errorf("%q chose rows", pattern)
		}
	}
}

func TestAFailedCommandDoesNotStopTheNext(t *testing.T) {
	rows := []row{single("channel", "fibers", "goroutines").at("channel")}
	var out strings.Builder
	results, err := measure(t.Context(), &out, []trial{
		{folder: "loop", flags: fixed("-items", "many"), rows: rows},
		{folder: "loop", flags: fixed("-items", "100", "-fibers", "100"), rows: rows},
	}, pace{rounds: 2})
	if err == nil || !strings.Contains(out.String(), "| channel | **failed** |") || len(results) != 1 || len(results[0].peer.Samples) != 2 {
		t.Errorf("got %v, %v and\n%s", results, err, &out)
	}
}
