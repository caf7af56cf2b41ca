package main

import "testing"

// BenchmarkRoundTrip runs the command's workloads where they can be profiled.
func BenchmarkRoundTrip(b *testing.B) {
	for _, w := range workloads() {
		for i, roundTrip := range w.roundTrips {
			b.Run(w.name+"/"+w.buffer+"/"+contenders[i], func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					roundTrip()
				}
			})
		}
	}
}
