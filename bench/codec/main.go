// Command codec times encoding plus decoding with rpcgen's codecs, protobuf-go
// and vtprotobuf, on the same schemas and values. It prints the median of five
// interleaved runs, and how many times faster rpcgen is.
//
// Each value is encoded into a reused buffer, as in a call, and into a new one,
// as by Marshal. Only rpcgen's Marshal sorts map entries.
package main

import (
	"flag"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

func main() {
	duration := flag.Duration("d", 300*time.Millisecond, "length of one run")
	rounds := flag.Int("rounds", 5, "interleaved runs")
	asJSON := rig.JSONFlag()
	flag.Parse()

	if *asJSON {
		for _, w := range workloads() {
			check(rig.WriteFigures(os.Stdout, w.measure(*rounds, *duration)...))
		}
		return
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(out, "value\tbuffer\tbytes\t%s ns\t%s ns\t%s ns\tvs %[2]s\tvs %[3]s\t\n", contenders[0], contenders[1], contenders[2])
	for _, w := range workloads() {
		var ns [len(contenders)]float64
		for i, f := range w.measure(*rounds, *duration) {
			ns[i] = 1e9 / f.Rate()
		}
		fmt.Fprintf(out, "%s\t%s\t%d\t%.0f\t%.0f\t%.0f\t%.2fx\t%.2fx\t\n",
			w.name, w.buffer, w.size, ns[0], ns[1], ns[2], ns[1]/ns[0], ns[2]/ns[0])
	}
	check(out.Flush())
}

func (w workload) measure(rounds int, duration time.Duration) []rig.Figure {
	var tasks []rig.Task
	for i, roundTrip := range w.roundTrips {
		tasks = append(tasks, rig.Task{Entry: contenders[i], Run: func() int { return repeat(roundTrip, duration) }})
	}
	return rig.Interleave(w.name+"/"+w.buffer, rounds, tasks...)
}

// repeat calls f for a time, reading the clock seldom.
func repeat(f func(), duration time.Duration) (calls int) {
	for start := time.Now(); time.Since(start) < duration; {
		batch := calls/16 + 1
		for range batch {
			f()
		}
		calls += batch
	}
	return calls
}
