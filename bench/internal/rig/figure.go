package rig

import (
	"encoding/json"
	"flag"
	"io"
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
