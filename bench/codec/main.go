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
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

const runs = 5

func main() {
	duration := flag.Duration("time", 300*time.Millisecond, "length of one run")
	flag.Parse()

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(out, "value\tbuffer\tbytes\t%s ns\t%s ns\t%s ns\tvs %[2]s\tvs %[3]s\t\n", contenders[0], contenders[1], contenders[2])
	for _, w := range workloads() {
		ns := medians(w, *duration)
		fmt.Fprintf(out, "%s\t%s\t%d\t%.0f\t%.0f\t%.0f\t%.2fx\t%.2fx\t\n",
			w.name, w.buffer, w.size, ns[0], ns[1], ns[2], ns[1]/ns[0], ns[2]/ns[0])
	}
	check(out.Flush())
}

func medians(w workload, duration time.Duration) (ns [len(contenders)]float64) {
	var samples [len(contenders)][runs]float64
	for run := range runs {
		for i, roundTrip := range w.roundTrips {
			samples[i][run] = measure(roundTrip, duration)
		}
	}
	for i := range samples {
		slices.Sort(samples[i][:])
		ns[i] = samples[i][runs/2]
	}
	return ns
}

// measure returns the nanoseconds that f takes, reading the clock seldom.
func measure(f func(), duration time.Duration) float64 {
	runtime.GC()
	start, calls := time.Now(), 0
	for time.Since(start) < duration {
		batch := calls/16 + 1
		for range batch {
			f()
		}
		calls += batch
	}
	return float64(time.Since(start)) / float64(calls)
}
