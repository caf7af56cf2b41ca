package main

import (
	"fmt"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

var resources = []struct {
	name, unit string
	of         func(cost) float64
}{
	{"time", "ns", func(c cost) float64 { return c.Nanoseconds }},
	{"memory", "B", func(c cost) float64 { return c.Bytes }},
}

func figures(growths []*growth, idle []idleness) (all []rig.Figure) {
	for _, g := range growths {
		for _, r := range resources {
			f := rig.Figure{Load: g.name, Entry: r.name}
			for i := range g.usual {
				f.Samples = append(f.Samples, rig.Sample{Value: r.of(g.tenfold[i]) / r.of(g.usual[i])})
			}
			all = append(all, f)
		}
	}
	for _, i := range idle {
		f := rig.Figure{Load: i.name, Entry: "cpu"}
		for _, share := range i.shares {
			f.Samples = append(f.Samples, rig.Sample{Value: share})
		}
		all = append(all, f)
	}
	return all
}

func median(costs []cost, of func(cost) float64) float64 {
	var values []float64
	for _, c := range costs {
		values = append(values, of(c))
	}
	return rig.Median(values)
}

func printTables(growths []*growth, idle []idleness) {
	fmt.Println("| job | N | cost | for a unit at N | at 10 N | ratio |\n|---|--:|---|--:|--:|--:|")
	for _, g := range growths {
		for _, r := range resources {
			usual, tenfold := median(g.usual, r.of), median(g.tenfold, r.of)
			fmt.Printf("| %s | %d | %s | %.1f %s | %.1f %[5]s | %.2[7]f |\n", g.name, g.size, r.name, usual, r.unit, tenfold, tenfold/usual)
		}
	}
	fmt.Println("\n| process | share of a core |\n|---|--:|")
	for _, i := range idle {
		fmt.Printf("| %s | %.3f%% |\n", i.name, rig.Median(i.shares))
	}
}
