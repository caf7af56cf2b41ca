package rig

import (
	"encoding/json"
	"flag"
	"io"
	"runtime"
	"time"
)

// A Sample is the outcome of one run. CPU time and allocations are for each
// call, all processes together. What was not measured is zero.
type Sample struct {
	Rate          float64
	P50, P99, CPU time.Duration
	Allocations   float64
	// Value is for a figure that is none of the above.
	Value float64
}

// A Figure holds the samples of one entry at one workload. With -json, a command
// prints them for the table of all benchmarks.
type Figure struct {
	Load, Entry string
	Samples     []Sample
}

// WriteFigures prints a line for each.
func WriteFigures(w io.Writer, figures ...Figure) error {
	for _, f := range figures {
		if err := json.NewEncoder(w).Encode(f); err != nil {
			return err
		}
	}
	return nil
}

// JSONFlag defines the flag that asks for figures.
func JSONFlag() *bool { return flag.Bool("json", false, "print the samples as JSON, and no table") }

// Rate returns the median.
func (f Figure) Rate() float64 { return f.Median(rateOf) }

// Median returns that of one part of the samples.
func (f Figure) Median(part func(Sample) float64) float64 { return Median(f.Values(part)) }

// Values returns one part of each sample.
func (f Figure) Values(part func(Sample) float64) []float64 {
	values := make([]float64, len(f.Samples))
	for i, s := range f.Samples {
		values[i] = part(s)
	}
	return values
}

// A Task is work within this process. Run returns how many calls or items it has done.
type Task struct {
	Entry string
	Run   func() int
}

// Interleave runs the tasks of one workload in turn, several times over.
func Interleave(load string, rounds int, tasks ...Task) []Figure {
	figures := make([]Figure, len(tasks))
	for range rounds {
		for i, t := range tasks {
			figures[i] = Figure{load, t.Entry, append(figures[i].Samples, t.sample())}
		}
	}
	return figures
}

func (t Task) sample() Sample {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start, cpu := time.Now(), CPUTime()
	calls := float64(t.Run())
	elapsed, cpu := time.Since(start), CPUTime()-cpu
	runtime.ReadMemStats(&after)
	return Sample{Rate: calls / elapsed.Seconds(), CPU: time.Duration(float64(cpu) / calls), Allocations: float64(after.Mallocs-before.Mallocs) / calls}
}
